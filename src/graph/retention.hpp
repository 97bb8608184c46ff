#pragma once

#include "graph/heap_graph.hpp"

namespace memwalk {

// Questions about one block. Each reads the whole graph.

struct PathNode {
  Node node;
  Label label;  // of the edge that leads to it
};

// The best path to `block`, from its root.
std::vector<PathNode> findPathTo(const HeapGraph& graph, Node block);

// The roots and blocks that point at it, the roots first.
std::vector<Node> findReferrers(const HeapGraph& graph, Node block);

// `block`, and the blocks that nothing else holds as surely as it does, ascending. No member of a
// lost cycle comes before another, so each retains the whole cycle.
std::vector<Node> findRetainedBy(const HeapGraph& graph, Node block);

}  // namespace memwalk
