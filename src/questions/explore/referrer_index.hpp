#pragma once

#include <stop_token>

#include "graph/heap_graph.hpp"

namespace memwalk {

// The graph's edges by their targets. With it, what points at a block is known at once, where
// findReferrers reads the whole graph. It takes 4 bytes for each block and each edge.
class ReferrerIndex {
 public:
  // Throws Error soon after a stop is requested.
  ReferrerIndex(const HeapGraph& graph, const std::stop_token& stop);

  // The same as findReferrers.
  std::vector<Node> of(Node block) const;

 private:
  const HeapGraph& graph_;
  ZeroedArray<uint32_t> starts_;  // in `sources_`; empty if there is no room for the index
  ZeroedArray<Node> sources_;
};

}  // namespace memwalk
