#pragma once

#include <functional>

#include "graph/holder_search.hpp"

namespace memwalk {

// Who points at whom, and the holder of each block. Its nodes are the blocks by their numbers, and
// then the roots. Every block has a holder: what is lost hangs under a root of its own, and so does
// garbage.
class HeapGraph {
 public:
  struct Sources {
    const BlockIndex& index;
    const Roots& roots;
    const EdgeRule& rule;
    const ObjectModels& models;
    const BlockTypes& types;
    LabelTable& labels;
    Symbolizer& symbolizer;
    std::span<const Leak> leaks;  // as the scan found them
  };

  // About what it takes for each block while it is built, with the blocks' types.
  static constexpr uint64_t kBytesPerBlock = 32;

  // Throws Error past two thousand million blocks.
  explicit HeapGraph(const Sources& sources);

  // If a model counts references: the scan's leaks, with what the counts prove.
  std::vector<Leak> takeCorrectedLeaks() { return std::move(correctedLeaks_); }

  Node blocks() const { return edges_.blocks(); }
  Node nodes() const { return static_cast<Node>(states_.size()); }
  bool isBlock(Node node) const { return node < blocks(); }
  const NamedRoot& root(Node node) const { return roots_[node - blocks()]; }
  const LabelTable& labels() const { return labels_; }

  std::span<const Edge> edgesOf(Node node) const {
    return isBlock(node) ? edges_.of(node) : root(node).edges;
  }
  Hold holdOn(Node node) const { return states_[node].hold(); }
  // Whether the edge would keep its target alive as surely as the best path does.
  bool isHolding(Node source, const Edge& edge) const;

  std::span<const Holder> holders() const { return tree_.holders; }
  HolderNumber holderOf(Node node) const { return tree_.holderOfBranch[states_[node].branch]; }
  // Empty unless it is mixed.
  std::span<const TypeShare> sharesOf(HolderNumber holder) const;
  Path pathOf(HolderNumber holder) const;
  // The same, less the [*] that a list or a tree ends with.
  Path pathToStartOf(HolderNumber holder) const;

  void prefetch(Node node) const { prefetchLine(&states_[node]); }

 private:
  void search(const Sources& sources, const CountedObjects& objects, const TypedEdges& typed,
              unsigned wordBytes);
  void correctLeaks(std::span<const Leak> scanned, const NamedRoot& lost,
                    const CountedObjects& objects);

  LabelTable& labels_;
  BlockEdges edges_;
  std::vector<NamedRoot> roots_;
  ZeroedArray<NodeState> states_;
  PathTree::Merged tree_;
  std::vector<Leak> correctedLeaks_;
};

}  // namespace memwalk
