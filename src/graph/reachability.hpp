#pragma once

#include <vector>

#include "graph/roots.hpp"
#include "stacks/allocation_stacks.hpp"

namespace memwalk {

// Valgrind's four kinds, and two of ours.
enum class LeakKind : uint8_t {
  Definite,     // nothing live leads to it
  Indirect,     // the same, but another lost block does
  Possible,     // every way to it has a pointer into the middle of a block, or one that we lack
  Garbage,      // unreachable, and a collector will free it, or what holds it
  Intentional,  // marked as kept on purpose, or only such blocks lead to it
  Reachable,
};

struct Leak {
  BlockNumber block;
  LeakKind kind;
  // It hangs from no other: it is definitely lost, or something reachable points into it.
  bool isHead = false;
  // It is possibly lost, not definitely, only because of pointers that could not be read.
  bool mayBeHeldUnseen = false;
  // Of a possibly lost block: where all the pointers into its middle point, or 0.
  uint16_t offset = 0;
};

// Scans conservatively: any aligned word with the right value is a pointer. Gives each block that
// is not still reachable, by number. With `stacks`, a block ends where its request did.
std::vector<Leak> findLeaks(const Target& target, const BlockIndex& index, const Roots& roots,
                            const AllocationStacks* stacks = nullptr);

}  // namespace memwalk
