#include "graph/unreferenced_objects.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace memwalk {
namespace {

// Depth first from each of `starts` in turn, the last to be left first. So the first of a cycle to
// be entered comes before all that the cycle leads to. Marks them in `isVisited`.
std::vector<Node> sortTopologically(std::span<const Node> starts, const HolderSearch& search,
                                    const BlockEdges& edges, std::vector<bool>& isVisited) {
  std::vector<Node> order;
  std::vector<std::pair<Node, size_t>> path;  // with the number of its edges that are done
  const auto enter = [&](Node block) {
    if (isVisited[block] || search.isReached(block)) return;
    isVisited[block] = true;
    path.emplace_back(block, 0);
  };
  for (const Node start : starts) {
    for (enter(start); !path.empty();) {
      const auto [block, done] = path.back();
      if (done < edges.of(block).size()) {
        ++path.back().second;
        enter(edges.of(block)[done].target);
      } else {
        order.push_back(block);
        path.pop_back();
      }
    }
  }
  std::ranges::reverse(order);
  return order;
}

// Whether `starts` and what they refer to have at least `bytes`, leaving out what `isVisited`.
bool holdAtLeast(uint64_t bytes, std::vector<Node> starts, const HolderSearch& search,
                 const BlockEdges& edges, const BlockIndex& index, std::vector<bool>& isVisited) {
  uint64_t held = 0;
  while (!starts.empty() && held < bytes) {
    const Node block = starts.back();
    starts.pop_back();
    if (isVisited[block] || search.isReached(block)) continue;
    isVisited[block] = true;
    held += index[block].bytes;
    for (const Edge& edge : edges.of(block)) {
      if (edge.strength() == Strength::Typed) starts.push_back(edge.target);
    }
  }
  return held >= bytes;
}

}  // namespace

UnreferencedObjects findUnreferencedObjects(const HolderSearch& search, const BlockEdges& edges,
                                            const CountedObjects& objects, const BlockTypes& types,
                                            const BlockIndex& index, uint64_t unseenPointers) {
  UnreferencedObjects found;
  std::vector<Node> counted;
  std::vector<Node> others;
  std::unordered_map<Node, uint32_t> unlistedPointers;
  for (Node block = 0; block < edges.blocks(); ++block) {
    if (search.isReached(block)) continue;
    for (const Edge& edge : edges.of(block)) {
      if (edge.strength() != Strength::Typed && objects.isObject(edge.target))
        ++unlistedPointers[edge.target];
    }
    if (objects.isObject(block) && !objects.isUncounted(block)) {
      counted.push_back(block);
    } else if (objects.isObject(block) || search.mayHave(block, Hold::Unknown)) {
      others.push_back(block);
    }
  }

  const auto isUnexplained = [&](Node block) {
    const auto known = unlistedPointers.find(block);
    return objects.unexplained(block) > (known == unlistedPointers.end() ? 0 : known->second);
  };
  std::map<TypeNumber, std::vector<Node>> unexplainedByType;
  for (const Node block : counted) {
    if (isUnexplained(block)) unexplainedByType[types.numberOf(block)].push_back(block);
  }
  std::vector<bool> isWeighed(edges.blocks());
  for (const auto& [type, blocks] : unexplainedByType) {
    const bool areLeaked =
        blocks.size() > unseenPointers &&
        (blocks.size() >= kFewestLeakedOfOneType ||
         holdAtLeast(kLeastLeakedBytesOfOneType, blocks, search, edges, index, isWeighed));
    for (const Node block : blocks) {
      const bool isLostToScan =
          !search.mayHave(block, Hold::Unknown) && !objects.isContainer(block);
      (areLeaked || isLostToScan ? found.leaked : found.unjudged).push_back(block);
    }
  }

  // A cycle goes by the name of the program's own class in it, and not by a dict or a method.
  std::stable_partition(counted.begin(), counted.end(),
                        [&](Node block) { return types.of(block).kind == Type::Kind::Class; });
  std::vector<bool>& isBelowCounted = found.isBelowObject = std::vector<bool>(edges.blocks());
  found.garbage = sortTopologically(counted, search, edges, isBelowCounted);
  std::ranges::copy_if(others, std::back_inserter(found.unjudged), [&](Node block) {
    return !isBelowCounted[block] || objects.isObject(block);
  });
  return found;
}

}  // namespace memwalk
