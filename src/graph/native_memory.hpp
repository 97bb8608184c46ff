#pragma once

#include "graph/holder_search.hpp"

namespace memwalk {

// A search for holders that has reached every block.
struct FinishedSearch {
  BlockEdges& edges;
  std::vector<NamedRoot>& roots;
  ZeroedArray<NodeState>& states;
  PathTree& paths;
  const CountedObjects& objects;
  const BlockTypes& types;
};

// Native memory is full of stale pointers from one library object into another, so the first holder
// to reach any of it reaches nearly all. This gives each native block to the object or the global
// that is the fewest pointers away instead. Garbage takes part too, but no Hold changes: a block
// that goes to garbage is not proved to be garbage.
void giveNativeMemoryToNearest(const FinishedSearch& search);

}  // namespace memwalk
