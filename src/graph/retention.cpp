#include "graph/retention.hpp"

#include <algorithm>

namespace memwalk {

std::vector<PathNode> findPathTo(const HeapGraph& graph, Node block) {
  ZeroedArray<Node> parents(graph.blocks());
  for (Node source = 0; source < graph.nodes(); ++source) {
    for (const Edge& edge : graph.edgesOf(source)) {
      if (edge.isChosen != 0) parents[edge.target] = source;
    }
  }

  std::vector<PathNode> path;
  Node node = block;
  for (; graph.isBlock(node); node = parents[node]) {
    const auto isIt = [&](const Edge& edge) { return edge.target == node && edge.isChosen != 0; };
    path.push_back({node, std::ranges::find_if(graph.edgesOf(parents[node]), isIt)->label()});
  }
  path.push_back({node});
  std::ranges::reverse(path);
  return path;
}

std::vector<Node> findReferrers(const HeapGraph& graph, Node block) {
  std::vector<Node> sources;
  for (Node source = graph.nodes(); source-- > 0;) {
    const std::span<const Edge> edges = graph.edgesOf(source);
    // The roots for what is lost or garbage have edges, but no pointers.
    if (std::ranges::find(edges, block, &Edge::target) != edges.end() &&
        (graph.isBlock(source) || graph.holdOn(source) < Hold::Possible))
      sources.push_back(source);
  }
  return sources;
}

// It can retain only what was found by way of it. Of that, what is also held from outside escapes.
std::vector<Node> findRetainedBy(const HeapGraph& graph, Node block) {
  const Hold hold = graph.holdOn(block);
  const bool isDead = hold >= Hold::Lost;
  std::vector<bool> isBelow(graph.nodes());
  std::vector<Node> pending{block};
  isBelow[block] = true;
  size_t below = 1;
  while (!pending.empty()) {
    const Node source = pending.back();
    pending.pop_back();
    for (const Edge& edge : graph.edgesOf(source)) {
      if (!(isDead ? graph.holdOn(edge.target) == hold : edge.isChosen != 0) ||
          isBelow[edge.target])
        continue;
      isBelow[edge.target] = true;
      pending.push_back(edge.target);
      ++below;
    }
  }

  const auto releaseTargetsOf = [&](Node source) {
    for (const Edge& edge : graph.edgesOf(source)) {
      if (!isBelow[edge.target] || edge.target == block || !graph.isHolding(source, edge)) continue;
      isBelow[edge.target] = false;
      pending.push_back(edge.target);
    }
  };
  for (Node source = 0; source < (isDead ? graph.blocks() : graph.nodes()) && below > 1; ++source) {
    if (!isBelow[source] && (!isDead || graph.holdOn(source) == hold)) releaseTargetsOf(source);
  }
  while (!pending.empty()) {
    const Node source = pending.back();
    pending.pop_back();
    releaseTargetsOf(source);
  }
  for (Node node = 0; node < graph.blocks() && below > 1; ++node) {
    if (isBelow[node]) pending.push_back(node);
  }
  return below > 1 ? pending : std::vector{block};
}

}  // namespace memwalk
