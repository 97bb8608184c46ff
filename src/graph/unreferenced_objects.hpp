#pragma once

#include "graph/holder_search.hpp"

namespace memwalk {

// Native code keeps a few containers for ever and forgets their addresses, mostly as it starts. A
// forgotten release is in code that runs again and again, or holds much.
inline constexpr uint64_t kFewestLeakedOfOneType = 100;
inline constexpr uint64_t kLeastLeakedBytesOfOneType = 8 * kMiB;

// Counted objects that no reference from a root leads to. A conservative scan finds them reachable,
// through their collector's lists.
struct UnreferencedObjects {
  // Their counts are more than all the pointers to them explain, so nothing will ever free them.
  std::vector<Node> leaked;
  // Blocks that may be in use by ways that we cannot see. Nothing that they lead to is judged.
  std::vector<Node> unjudged;
  // The rest are garbage. Each comes before those that it leads to, unless they lead back to it.
  std::vector<Node> garbage;
  std::vector<bool> isBelowObject;  // by block: it is a counted one of these, or one leads to it
};

// `search` has reached all that the roots lead to. `unseenPointers` is how many the program has
// that could not be read.
UnreferencedObjects findUnreferencedObjects(const HolderSearch& search, const BlockEdges& edges,
                                            const CountedObjects& objects, const BlockTypes& types,
                                            const BlockIndex& index, uint64_t unseenPointers);

}  // namespace memwalk
