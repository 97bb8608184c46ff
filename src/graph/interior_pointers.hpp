#pragma once

#include "graph/scanner.hpp"
#include "heap/allocation_stacks.hpp"
#include "target/target.hpp"

namespace memwalk {

// Only an outermost block can have been recorded: a pool's first chunk may share its address.
inline std::optional<AllocationStacks::Allocation> findAllocation(const AllocationStacks* stacks,
                                                                  const Span& span, Address block) {
  return stacks != nullptr && span.depth == 0 ? stacks->allocationAt(block) : std::nullopt;
}

// Whether it points into what the allocator added to the bytes that the program asked for.
bool isPastRequest(const Pointer& pointer, const AllocationStacks* stacks);

// Whether a pointer into the middle of a block is the usual way to hold one that looks like this.
// These are Valgrind's four heuristics: new T[n], a 64-bit length, the reference-counted
// std::string, and a base class other than the first. isContainersPointer has ours.
bool isUsualInteriorPointer(const Pointer& pointer, const Target& target,
                            const AllocationStacks* stacks);

}  // namespace memwalk
