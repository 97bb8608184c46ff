#pragma once

#include "graph/reachability.hpp"

namespace memwalk {

// Any lost block might be held by a pointer that we could not read, but N pointers hold at most N
// blocks. So this chooses up to `roots.unseen.count()` of each kind of definitely lost block,
// which leaves a count that is certain. Blocks are of one kind if they have about the same size,
// and the same allocation stack, class and pattern of pointers. Those that the sleeping threads
// have handled come first, and then those with the lowest addresses.
std::vector<BlockNumber> chooseHeldUnseen(std::span<const BlockNumber> lost, const Target& target,
                                          const BlockIndex& index, const Roots& roots,
                                          const AllocationStacks* stacks);

}  // namespace memwalk
