#include "questions/explore/held_bytes.hpp"

namespace memwalk {

HeldBytes::HeldBytes(const HeapGraph& graph, const BlockIndex& index, const std::stop_token& stop)
    : bytes_(graph.nodes()) {
  index.forEach(0, index.size(), [&](const Block& block) { bytes_[block.number] = block.bytes; });

  // The chosen edges form a tree. Each of its edges is listed after the one that leads to it.
  std::vector<std::pair<Node, Node>> tree;
  tree.reserve(graph.blocks());
  const auto addEdgesOf = [&](Node source) {
    for (const Edge& edge : graph.edgesOf(source)) {
      if (edge.isChosen != 0) tree.emplace_back(source, edge.target);
    }
  };
  for (Node root = graph.blocks(); root < graph.nodes(); ++root) addEdgesOf(root);
  for (size_t next = 0; next < tree.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
    if (next % BlockEdges::kChunkBlocks == 0) throwIfStopped(stop);
    addEdgesOf(tree[next].second);
  }
  for (; !tree.empty(); tree.pop_back()) bytes_[tree.back().first] += bytes_[tree.back().second];
}

std::vector<Node> HeldBytes::findLargest(const BlockSet& blocks, std::optional<Node> previous,
                                         size_t count) const {
  const auto comesBefore = [&](Node a, Node b) { return of(a) != of(b) ? of(a) > of(b) : a < b; };
  std::vector<Node> later;
  std::ranges::copy_if(blocks, std::back_inserter(later),
                       [&](Node block) { return !previous || comesBefore(*previous, block); });
  std::vector<Node> largest(std::min(count, later.size()));
  std::ranges::partial_sort_copy(later, largest, comesBefore);
  return largest;
}

}  // namespace memwalk
