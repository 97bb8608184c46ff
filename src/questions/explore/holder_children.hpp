#pragma once

#include "graph/heap_graph.hpp"

namespace memwalk {

// The holders just below `parent` that hold anything. Those below kNoHolder are the roots.
inline std::vector<HolderNumber> findChildren(const HeapGraph& graph, HolderNumber parent) {
  const std::span<const Holder> holders = graph.holders();
  std::vector<HolderNumber> children;
  for (HolderNumber number = 0; number < holders.size(); ++number) {
    if (holders[number].parent == parent && holders[number].total.blocks != 0)
      children.push_back(number);
  }
  return children;
}

}  // namespace memwalk
