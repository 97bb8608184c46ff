#pragma once

#include <functional>

#include "graph/retention/digraph.hpp"
#include "graph/retention/named_roots.hpp"

namespace memwalk {

// Who points at whom. Its nodes are the blocks by their numbers, then the roots, then one above
// all. Each can be reached: what is lost hangs under a root of its own, and so does garbage.
class HeapGraph {
 public:
  // Throws Error past two thousand million blocks, or twice as many pointers.
  HeapGraph(const Target& target, const Heap& heap, const Roots& roots);

  bool isBlock(Node node) const { return node < blocks_; }
  Node top() const { return static_cast<Node>(blocks_ + roots_.size()); }
  const NamedRoot& root(Node node) const { return roots_[node - blocks_]; }

  Hold holdOn(Node node) const { return holds_[node]; }
  // The one before it on the shortest of the surest paths from the top.
  Node parentOf(Node node) const { return parents_[node]; }
  // Each node comes after its parent.
  std::span<const Node> breadthFirst() const { return order_.elements(); }

  // With any kind of pointer.
  size_t countSuccessors(Node node) const { return edgesOf(node).size(); }
  void forEachSuccessor(Node node, const std::function<void(Node, bool holds)>& visit) const;
  std::vector<Node> pointersAt(Node node) const;
  // `node`, and the blocks that nothing else holds as surely as it does.
  std::vector<Node> retainedBy(Node node) const;

  // Only the edges that hold their targets. From then on, all it knows is its roots.
  Digraph takeHoldingEdges();

 private:
  // Marks an edge whose pointer leads into the middle of the block.
  static constexpr Node kInterior = Node{1} << 31;

  void readBlocks(const Target& target, const BlockIndex& index, const Roots& roots,
                  bool hasPython);
  void readRoots(const Target& target, const BlockIndex& index, const Roots& roots, bool hasPython);
  void search(const BlockIndex& index);
  void reach(Node node, Node parent, Hold hold);
  void spread(Hold hold);
  void adoptUnreachable(const BlockIndex& index);

  std::span<const Node> edgesOf(Node node) const {
    return isBlock(node) ? edges_.successorsOf(node) : std::span(rootEdges_[node - blocks_]);
  }
  bool isHolding(Node from, Node edge) const {
    const Hold hold =
        (edge & kInterior) != 0 ? std::max(holds_[from], Hold::Interior) : holds_[from];
    return hold <= holds_[edge & ~kInterior];
  }

  Node blocks_;
  std::vector<NamedRoot> roots_;
  Digraph edges_;  // of the blocks
  std::vector<std::vector<Node>> rootEdges_;
  ZeroedArray<Hold> holds_;
  ZeroedArray<Node> parents_;
  ZeroedArray<Node> order_;
  std::vector<bool> isReached_;
  Node reached_ = 0;
  Node searched_ = 0;
};

}  // namespace memwalk
