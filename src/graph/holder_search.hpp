#pragma once

#include <deque>

#include "graph/path_tree.hpp"
#include "graph/reachability.hpp"

namespace memwalk {

// What the search has found out about a node.
struct NodeState {
  uint32_t branch : PathTree::kNumberBits;  // until it is reached, its type
  uint32_t holdBits : 7;                    // until then, the best that the leak scan allows it
  uint32_t isReached : 1;

  Hold hold() const { return static_cast<Hold>(holdBits); }
  void setBranch(PathTree::Number number) {
    branch = number & ((uint32_t{1} << PathTree::kNumberBits) - 1);
  }
};

// The best hold that an edge can pass on.
constexpr Hold holdThrough(Strength strength) {
  return strength == Strength::Typed        ? Hold::TypedGlobal
         : strength == Strength::Incidental ? Hold::Incidental
                                            : Hold::ByObject;
}

// Chooses the best path to each block, and marks its edges: the path with the best Hold, and of
// those the one with the fewest steps. It goes breadth first over branches, not over blocks, so all
// of a list or a tree is one step, and the first container to reach a million elements has them
// all.
//
// It does not decide what is reachable. A block that the leak scan did not find reachable can only
// be reached with the Hold for its kind, unless a typed reference proves the scan wrong.
class HolderSearch {
 public:
  HolderSearch(BlockEdges& edges, std::vector<NamedRoot>& roots, const BlockTypes& types,
               const LabelTable& labels, const CountedObjects& objects, std::span<const Leak> leaks,
               unsigned wordBytes);

  // Reaches all that it can with `hold`, from the roots that have it and by the edges that were too
  // weak so far. Those up to Hold::Possible must come in order.
  void advanceTo(Hold hold);

  // Gives the root at `position` an edge to a block, unless that has been reached.
  void adopt(size_t position, Node block);
  // Reaches all that the adopted blocks lead to.
  void spread();

  bool isReached(Node node) const { return states_[node].isReached != 0; }
  // Of a block that has not been reached: whether the leak scan allows it `hold`.
  bool mayHave(Node block, Hold hold) const { return states_[block].hold() <= hold; }

  PathTree& paths() { return paths_; }
  ZeroedArray<NodeState> takeStates() && { return std::move(states_); }

 private:
  void enqueue(PathTree::Number branch, Node node);
  void reach(Edge& edge, PathTree::Number branch, Label label);
  Hold holdNeededFor(const Edge& edge) const;
  Label labelFor(const Edge& edge, Node source, const Edge* previous, Label previousLabel) const;
  void expand(Node node, PathTree::Number branch, bool withSecondary = false);
  void expandAll(std::span<const Node> nodes, PathTree::Number branch);
  void expandQueued();

  BlockEdges& edges_;
  std::vector<NamedRoot>& roots_;
  const BlockTypes& types_;
  const CountedObjects& objects_;
  Node blocks_;
  ZeroedArray<NodeState> states_;
  PathTree paths_;
  Hold hold_ = Hold::TypedGlobal;
  std::vector<std::vector<Node>> pending_;  // by branch: reached, and not yet expanded
  std::deque<PathTree::Number> queue_;      // the branches that have some
  std::vector<Node> postponed_;             // whose secondary edges wait for the queue to empty
  std::array<std::vector<Node>, static_cast<size_t>(Hold::Possible) + 1>
      deferred_;  // by the hold that one of their edges needs
};

}  // namespace memwalk
