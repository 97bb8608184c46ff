#include "graph/edges.hpp"

#include <numeric>

#include "base/error.hpp"

namespace memwalk {

void BlockEdges::setChunk(size_t chunk, std::vector<Edge> edges) {
  if (edges.size() > UINT32_MAX) refuseVastGraph();
  const std::span<uint32_t> ends =
      ends_.elements().subspan(firstOf(chunk), endOf(chunk) - firstOf(chunk));
  std::inclusive_scan(ends.begin(), ends.end(), ends.begin());
  edges.shrink_to_fit();
  chunks_[chunk] = std::move(edges);
}

void refuseVastGraph() {
  throw Error("the heap has too many blocks or pointers for a graph. Try heap --by type.");
}

}  // namespace memwalk
