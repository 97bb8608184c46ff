#include "graph/native_memory.hpp"

namespace memwalk {
namespace {

class NearestOwnerSearch {
 public:
  explicit NearestOwnerSearch(const FinishedSearch& search)
      : search_(search),
        objects_(search.objects),
        blocks_(search.edges.blocks()),
        parents_(blocks_, Use::Sparse),
        isVisited_(blocks_) {}

  void run() {
    findParents();
    // On a tie a live object wins, and garbage loses.
    addObjects([](Hold hold) { return hold <= Hold::Incidental; });
    for (Node root = blocks_; root < search_.states.size(); ++root) {
      if (holdOn(root) == Hold::Global && search_.roots[root - blocks_].isVariable())
        queue_.push_back({root, kNoNode});
    }
    addObjects([](Hold hold) { return hold == Hold::Garbage; });
    for (; !queue_.empty(); queue_.swap(buffers_)) {
      for (; !queue_.empty(); queue_.pop_front()) expand(queue_.front());
    }
    forEachChosenPointer(
        [&](Node source, Edge& edge) { edge.isChosen = parents_[edge.target] == source ? 1 : 0; });
  }

 private:
  struct Visit {
    Node node;
    Node owner;  // the object that the search came from, or kNoNode if it came from a global
  };

  Hold holdOn(Node node) const { return search_.states[node].hold(); }
  bool isNative(Node node) const {
    return node < blocks_ && !objects_.isObject(node) && !objects_.isDescribed(node);
  }
  std::span<Edge> edgesOf(Node node) const {
    return node < blocks_ ? search_.edges.of(node) : search_.roots[node - blocks_].edges;
  }

  template <class Visitor>
  void forEachChosenPointer(Visitor visit) const {
    for (Node source = 0; source < search_.states.size(); ++source) {
      if (source < blocks_ && objects_.isDescribed(source)) continue;
      for (Edge& edge : edgesOf(source)) {
        if (edge.isChosen != 0 && edge.strength() != Strength::Typed) visit(source, edge);
      }
    }
  }

  // The blocks on the way to an object stay where they are, as its path goes through them. So does
  // one that a typed reference leads to.
  void findParents() {
    std::vector<bool> hasParent(blocks_);
    std::vector<Node> holdersOfObjects;
    forEachChosenPointer([&](Node source, const Edge& edge) {
      parents_[edge.target] = source;
      hasParent[edge.target] = true;
      if (objects_.isObject(edge.target)) holdersOfObjects.push_back(source);
    });
    for (Node node : holdersOfObjects) {
      for (; isNative(node) && hasParent[node]; node = parents_[node]) hasParent[node] = false;
    }
    isPinned_ = std::move(hasParent);
    isPinned_.flip();
  }

  void addObjects(bool (*isWanted)(Hold)) {
    for (Node block = 0; block < blocks_; ++block) {
      if (objects_.isObject(block) && !objects_.isDescribed(block) && isWanted(holdOn(block)))
        queue_.push_back({block, block});
    }
  }

  // A pointer into the middle of a block is likely to be stale, unless it is one of an array of
  // them, as in SQLite's table of pages, or the block has no better.
  static bool isFollowed(const Edge& edge) {
    return edge.strength() == Strength::Conservative ||
           (edge.strength() == Strength::Incidental &&
            (edge.label() == Label::element() || edge.isChosen != 0));
  }

  // A large block with few pointers in it is mostly what earlier blocks left there, and would put
  // the whole heap within a few steps.
  bool isBuffer(Node block) const {
    constexpr uint64_t kLargestStruct = 2 * kKiB;
    constexpr uint64_t kMostBytesPerElement = 64;
    const uint64_t bytes = search_.types.of(block).sizeClass.value_or(0);
    return bytes > kLargestStruct && edgesOf(block).size() * kMostBytesPerElement < bytes;
  }

  void expand(Visit from) {
    for (Edge& edge : edgesOf(from.node)) {
      const Node block = edge.target;
      if (!isFollowed(edge) || isVisited_[block] || !isNative(block)) continue;
      const Hold hold = holdOn(block);
      if (hold > Hold::Incidental && hold != Hold::Possible && hold != Hold::Garbage) continue;
      isVisited_[block] = true;
      (isBuffer(block) ? buffers_ : queue_).push_back({block, from.owner});
      // What the search gave to some global keeps its path, which has whole lists and trees.
      if (!isPinned_[block] && (from.owner != kNoNode || isPartOfObject(block))) move(edge, from);
    }
  }

  bool isPartOfObject(Node block) const {
    const Node example = search_.paths[search_.states[block].branch].example;
    return example != kNoNode && objects_.isObject(example);
  }

  void move(Edge& edge, Visit from) {
    NodeState& state = search_.states[edge.target];
    if (!isPartOfObject(edge.target)) search_.paths.forget(state.branch);
    const bool isOfObject = from.owner != kNoNode;
    edge.setLabel(isOfObject                      ? Label::part()
                  : edge.label() == Label::part() ? Label::element()
                                                  : edge.label());
    edge.isChosen = 1;
    parents_[edge.target] = from.node;
    state.setBranch(search_.paths.follow(search_.states[isOfObject ? from.owner : from.node].branch,
                                         edge.label(), search_.types.numberOf(edge.target),
                                         edge.target));
  }

  const FinishedSearch& search_;
  const CountedObjects& objects_;
  Node blocks_;
  ZeroedArray<Node> parents_;  // of the blocks that a pointer was chosen for
  std::vector<bool> isVisited_;
  std::vector<bool> isPinned_;
  std::deque<Visit> queue_;
  std::deque<Visit> buffers_;  // which wait until the queue is empty
};

}  // namespace

void giveNativeMemoryToNearest(const FinishedSearch& search) { NearestOwnerSearch(search).run(); }

}  // namespace memwalk
