#include "analysis/holder_shares.hpp"

#include "graph/holder_rows.hpp"

namespace memwalk {

std::vector<HolderShare> sumByHolder(const Analysis& analysis, size_t most,
                                     const std::function<uint64_t(const Block&)>& bytesOf) {
  if (analysis.isHeapUnknown() || analysis.whyNoGraph() != nullptr) return {};
  const HeapGraph& graph = analysis.graph();
  const std::vector<HolderNumber> groups = groupHolders(graph);
  std::vector<std::pair<uint64_t, HolderNumber>> sums(groups.size());
  const BlockIndex& index = analysis.heap().index;
  index.forEach(0, index.size(), [&](const Block& block) {
    const uint64_t bytes = bytesOf(block);
    if (bytes == 0) return;
    const HolderNumber group = groups[graph.holderOf(static_cast<Node>(block.number))];
    sums[group] = {sums[group].first + bytes, group};
  });
  std::ranges::sort(sums, std::greater());
  std::vector<HolderShare> shares;
  for (const auto& [bytes, holder] : sums) {
    if (bytes == 0 || shares.size() == most) break;
    shares.push_back({graph.pathToStartOf(holder), bytes});
  }
  return shares;
}

}  // namespace memwalk
