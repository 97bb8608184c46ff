#pragma once

#include <optional>

#include "target/kernel_call.hpp"
#include "target/target.hpp"

namespace memwalk {

// What a request would take of everything that is limited.
struct Demand {
  uint64_t bytes = 0;  // as it was asked
  bool isAbsurd = false;

  uint64_t addressSpace = 0;
  uint64_t data = 0;
  bool replacesData = false;  // adds nothing, yet is refused if the limit is already passed
  uint64_t locked = 0;
  uint64_t stack = 0;
  uint64_t commit = 0;        // under strict overcommit
  uint64_t commitAtOnce = 0;  // the largest single charge, under the heuristic
  uint64_t tasks = 0;
  // The request is refused if there are more mappings than the limit less this.
  std::optional<uint64_t> spareMappings;

  uint64_t gap = 0;  // it needs this much unmapped space in one piece
  uint64_t largestGap = 0;
  uint64_t unmappedBytes = 0;
  std::optional<Address> hole;      // in a range that has to be mapped
  std::optional<Address> obstacle;  // a mapping where it has to grow
  bool isBreak = false;
};

// `target` has its regions, as they are after the call.
Demand demandOf(const KernelCall& call, const Target& target);
// The demand of a private, writable, anonymous mapping: what malloc asks for a large block.
Demand demandOfBlock(uint64_t bytes, const Target& target);

// The address space that mmap could still hand out.
RangeSet unmappedSpace(const Target& target);
uint64_t largestOf(const RangeSet& ranges);

// The kernel counts these against RLIMIT_DATA.
bool countsAsData(const Region& region, const Target& target);

}  // namespace memwalk
