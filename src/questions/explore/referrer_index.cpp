#include "questions/explore/referrer_index.hpp"

#include <numeric>

#include "graph/retention.hpp"
#include "questions/explore/block_sets.hpp"
#include "target/live/memory_budget.hpp"

namespace memwalk {
namespace {

void visitPointers(const HeapGraph& graph, const std::stop_token& stop, auto visit) {
  for (Node source = 0; source < graph.nodes(); ++source) {
    if (source % BlockEdges::kChunkBlocks == 0) throwIfStopped(stop);
    // The roots for what is lost or garbage have edges, but no pointers.
    if (!graph.isBlock(source) && graph.holdOn(source) >= Hold::Possible) continue;
    for (const Edge& edge : graph.edgesOf(source)) visit(source, edge.target);
  }
}

}  // namespace

ReferrerIndex::ReferrerIndex(const HeapGraph& graph, const std::stop_token& stop) : graph_(graph) {
  uint64_t pointers = 0;
  visitPointers(graph, stop, [&](Node /*source*/, Node /*target*/) { ++pointers; });
  if (pointers > UINT32_MAX || (pointers + graph.blocks()) * sizeof(Node) > memoryBudget()) return;

  starts_ = ZeroedArray<uint32_t>(graph.blocks() + 1);
  sources_ = ZeroedArray<Node>(pointers);
  const std::span<uint32_t> starts = starts_.elements();
  visitPointers(graph, stop, [&](Node /*source*/, Node target) { ++starts[target]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  // Each list is filled from its end, so the roots come first.
  visitPointers(graph, stop,
                [&](Node source, Node target) { sources_[--starts[target]] = source; });
}

std::vector<Node> ReferrerIndex::of(Node block) const {
  if (starts_.size() == 0) return findReferrers(graph_, block);
  std::vector<Node> sources;
  std::ranges::unique_copy(
      sources_.elements().subspan(starts_[block], starts_[block + 1] - starts_[block]),
      std::back_inserter(sources));
  return sources;
}

}  // namespace memwalk
