#include "graph/holder_search.hpp"

#include <bit>

#include "base/parallel.hpp"

namespace memwalk {
namespace {

constexpr uint32_t kBranchMask = (uint32_t{1} << PathTree::kNumberBits) - 1;

NodeState stateOf(uint32_t branch, Hold hold, bool isReached) {
  return {branch & kBranchMask, static_cast<uint32_t>(hold) & 127, isReached ? 1U : 0U};
}

Hold holdOfKind(LeakKind kind) {
  switch (kind) {
    case LeakKind::Definite:
    case LeakKind::Indirect: return Hold::Lost;
    case LeakKind::Possible: return Hold::Possible;
    case LeakKind::Garbage: return Hold::Garbage;
    case LeakKind::Intentional: return Hold::Intentional;
    case LeakKind::Reachable: break;
  }
  return Hold::TypedGlobal;
}

// In the order of memory, a large part of the graph is read with few cache misses.
void sortIfMany(std::span<Node> nodes, size_t outOf) {
  constexpr size_t kFew = 4096;
  if (nodes.size() < std::max(kFew, outOf / 256) || std::ranges::is_sorted(nodes)) return;
  std::vector<uint64_t> bits(outOf / 64 + 1);
  for (const Node node : nodes) bits[node / 64] |= uint64_t{1} << node % 64;
  auto next = nodes.begin();
  for (size_t word = 0; word < bits.size(); ++word) {
    for (uint64_t left = bits[word]; left != 0; left &= left - 1)
      *next++ = static_cast<Node>(word * 64 + std::countr_zero(left));
  }
}

}  // namespace

HolderSearch::HolderSearch(BlockEdges& edges, std::vector<NamedRoot>& roots,
                           const BlockTypes& types, const LabelTable& labels,
                           const CountedObjects& objects, std::span<const Leak> leaks,
                           unsigned wordBytes)
    : edges_(edges),
      roots_(roots),
      types_(types),
      objects_(objects),
      blocks_(edges.blocks()),
      states_(blocks_ + roots.size()),
      paths_(types.types(), labels, wordBytes) {
  parallelForParts(blocks_, [&](size_t first, size_t end) {
    for (size_t block = first; block < end; ++block)
      states_[block] = stateOf(types.numberOf(block), Hold::TypedGlobal, false);
  });
  for (const Leak& leak : leaks)
    states_[leak.block] = stateOf(types.numberOf(leak.block), holdOfKind(leak.kind), false);
  for (Node root = blocks_; root < states_.size(); ++root)
    states_[root] = stateOf(paths_.addRoot(root), roots[root - blocks_].hold, true);
}

void HolderSearch::advanceTo(Hold hold) {
  hold_ = hold;
  for (Node root = blocks_; root < states_.size(); ++root) {
    if (states_[root].hold() == hold) enqueue(states_[root].branch, root);
  }
  for (size_t needed = 0; needed <= static_cast<size_t>(hold) && hold <= Hold::Possible; ++needed) {
    for (const Node node : std::exchange(deferred_.at(needed), {}))
      enqueue(states_[node].branch, node);
  }
  spread();
}

void HolderSearch::adopt(size_t position, Node block) {
  if (isReached(block)) return;
  Edge& edge = roots_[position].edges.emplace_back(block, Label::value(), Strength::Conservative);
  reach(edge, states_[blocks_ + position].branch, edge.label());
}

void HolderSearch::enqueue(PathTree::Number branch, Node node) {
  if (branch >= pending_.size()) [[unlikely]]
    pending_.resize(2 * paths_.size());
  if (pending_[branch].empty()) queue_.push_back(branch);
  pending_[branch].push_back(node);
}

void HolderSearch::reach(Edge& edge, PathTree::Number branch, Label label) {
  NodeState& state = states_[edge.target];
  const PathTree::Number next = paths_.follow(branch, label, state.branch, edge.target);
  state = stateOf(next, hold_, true);
  edge.isChosen = 1;
  edge.setLabel(label);
  enqueue(next, edge.target);
}

// The scan knows neither where an object's header ends nor what its pointers mean, so a model may
// reach a block that the scan doubted.
Hold HolderSearch::holdNeededFor(const Edge& edge) const {
  const Hold allowed = states_[edge.target].hold();
  const bool overrulesScan =
      !objects_.empty() && (hold_ <= Hold::Incidental || hold_ == Hold::Unknown) &&
      edge.strength() != Strength::Incidental && allowed != Hold::Intentional;
  return std::max(holdThrough(edge.strength()), overrulesScan ? Hold::TypedGlobal : allowed);
}

// `previous` is the last edge of the same source that was chosen, and had `previousLabel` then.
Label HolderSearch::labelFor(const Edge& edge, Node source, const Edge* previous,
                             Label previousLabel) const {
  if (edge.strength() == Strength::Typed) return edge.label();
  if (!objects_.empty()) {
    // Native memory that an object leads to is a part of that object, however it is laid out.
    const Node owner = paths_[states_[source].branch].example;
    if (owner != kNoNode && objects_.isObject(owner)) {
      if (!objects_.isObject(edge.target)) return Label::part();
      return objects_.isObject(source) ? edge.label() : Label::element();
    }
  }
  // A container's header points at several of its nodes, such as the first and the last.
  constexpr uint64_t kLargestHeader = 16;
  if (previous == nullptr || !edge.label().isOffset() || !previousLabel.isOffset() ||
      edge.label().offset() - previousLabel.offset() > kLargestHeader)
    return edge.label();
  const Type& type = types_.types()[states_[edge.target].branch];
  if (type.kind != Type::Kind::LinkedNode) return edge.label();
  const Type& before = types_.of(previous->target);
  return before.isNodeLike(type) || before.kind == Type::Kind::HashBuckets ? previous->label()
                                                                           : edge.label();
}

void HolderSearch::expand(Node node, PathTree::Number branch, bool withSecondary) {
  constexpr size_t kAhead = 16;
  const std::span<Edge> edges = node < blocks_ ? edges_.of(node) : roots_[node - blocks_].edges;
  const Edge* previous = nullptr;
  Label previousLabel;
  Hold laterHold = Hold::Garbage;
  bool hasSecondary = false;
  for (size_t i = 0; i < edges.size(); ++i) {
    if (i + kAhead < edges.size()) prefetchLine(&states_[edges[i + kAhead].target]);
    Edge& edge = edges[i];
    if (isReached(edge.target)) continue;
    if (const Hold needed = holdNeededFor(edge); needed > hold_) {
      laterHold = std::min(laterHold, needed);
      continue;
    }
    if (edge.strength() == Strength::Secondary && !withSecondary) {
      hasSecondary = true;
      continue;
    }
    const Label label = labelFor(edge, node, previous, previousLabel);
    previousLabel = edge.label();
    previous = &edge;
    reach(edge, branch, label);
  }
  if (hasSecondary) {
    postponed_.push_back(node);
  } else if (laterHold <= Hold::Possible) {
    deferred_[static_cast<size_t>(laterHold)].push_back(node);
  }
}

// Three loads lead from a node to the state of its target. Each is started a few nodes ahead.
MEMWALK_HOT void HolderSearch::expandAll(std::span<const Node> nodes, PathTree::Number branch) {
  constexpr size_t kAhead = 8;
  constexpr size_t kMostPrefetched = 16;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i + 3 * kAhead < nodes.size() &&
        std::max({nodes[i + kAhead], nodes[i + 2 * kAhead], nodes[i + 3 * kAhead]}) < blocks_) {
      edges_.prefetchBounds(nodes[i + 3 * kAhead]);
      edges_.prefetchEdges(nodes[i + 2 * kAhead]);
      const std::span<const Edge> edges = edges_.of(nodes[i + kAhead]);
      for (const Edge& edge : edges.first(std::min(edges.size(), kMostPrefetched)))
        prefetchLine(&states_[edge.target]);
    }
    expand(nodes[i], branch);
  }
}

void HolderSearch::spread() {
  for (expandQueued(); !postponed_.empty(); expandQueued()) {
    for (const Node node : std::exchange(postponed_, {})) expand(node, states_[node].branch, true);
  }
}

void HolderSearch::expandQueued() {
  std::vector<Node> nodes;
  while (!queue_.empty()) {
    const PathTree::Number branch = queue_.front();
    queue_.pop_front();
    // What it reaches of its own recursion comes before the next branch.
    for (; !pending_[branch].empty(); nodes.clear()) {
      nodes.swap(pending_[branch]);
      sortIfMany(nodes, states_.size());
      expandAll(nodes, branch);
      if (!queue_.empty() && queue_.back() == branch) queue_.pop_back();
    }
    pending_[branch] = std::vector<Node>();
    nodes = std::vector<Node>();
  }
}

}  // namespace memwalk
