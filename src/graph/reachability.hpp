#pragma once

#include <vector>

#include "graph/edge_rule.hpp"
#include "graph/roots.hpp"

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
  // It is an object whose reference count is more than all the pointers to it explain.
  bool hasLeakedReference = false;
  // Of a possibly lost block: where all the pointers into its middle point, or 0.
  uint16_t offset = 0;
};

// Scans conservatively: any aligned word with the right value is a pointer. Gives each block that
// is not still reachable, by number.
std::vector<Leak> findLeaks(const BlockIndex& index, const Roots& roots, const EdgeRule& rule);

// The verdict on every block.
struct Reachability {
  std::vector<Leak> leaks;  // those that are not still reachable, by number
  Caveats caveats;          // what the search could not see

  LeakKind kindOf(BlockNumber block) const;
};

}  // namespace memwalk
