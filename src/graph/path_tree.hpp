#pragma once

#include <unordered_map>

#include "graph/holder.hpp"
#include "graph/named_roots.hpp"

namespace memwalk {

// The paths that the search for holders has taken so far. A branch is one step to blocks of one
// type; knowing the type is what lets recursion fold. In the end, branches that differ only in
// their types are merged into holders.
class PathTree {
 public:
  using Number = uint32_t;
  static constexpr unsigned kNumberBits = 24;

  struct Branch {
    Number parent;
    Node root;
    Label label;
    TypeNumber type = 0;
    uint32_t depth = 0;
    Number sameAs = kNoHolder;  // it has proved to be a recursion of that ancestor
    uint64_t entered = 0;       // objects that were reached by its step
    uint64_t folded = 0;        // and by a recursion
    Node example = kNoNode;
    Tally own;
    bool isEmbedded = false;  // its step leads to a part of its parent's blocks
  };

  PathTree(std::span<const Type> types, const LabelTable& labels, uint64_t wordBytes)
      : types_(types), labels_(labels), wordBytes_(wordBytes) {}

  Number addRoot(Node root);
  size_t size() const { return branches_.size(); }
  Branch& operator[](Number number) { return branches_[number]; }
  const Branch& operator[](Number number) const { return branches_[number]; }

  // The branch for `block`, which an edge with `label` leads to from a block of `parent`.
  Number follow(Number parent, Label label, TypeNumber type, Node block) {
    if (label == Label::part()) return parent;
    const Key key{parent, label.bits(), type};
    Recent& recent = recent_[KeyHash()(key) % kRecent];
    if (recent.key != key) [[unlikely]]
      recent = {key, lookUp(key, block)};
    if (recent.step.counter != nullptr) ++(branches_[recent.step.branch].*recent.step.counter);
    return recent.step.branch;
  }

  // One of its objects has gone to another branch.
  void forget(Number number) {
    Branch& branch = branches_[number];
    uint64_t& counter = branch.folded != 0 ? branch.folded : branch.entered;
    counter -= counter != 0 ? 1 : 0;
  }

  // One of its blocks has proved to be an array of `objects`.
  void countArray(Number number, TypeNumber type, uint64_t objects) {
    if (branches_[number].type != type || branches_[number].isEmbedded) return;
    forget(number);
    branches_[number].entered += objects;
  }

  struct Merged {
    std::vector<Holder> holders;
    std::vector<HolderNumber> holderOfBranch;
    std::vector<TypeShare> shares;  // of the holders that are mixed, by holder and type
  };
  // `roots` are numbered from `firstRoot`.
  Merged merge(std::span<const NamedRoot> roots, Node firstRoot);

 private:
  static constexpr size_t kRecent = 1024;

  struct Key {
    Number parent = kNoHolder;
    uint32_t label = 0;
    TypeNumber type = 0;  // its complement, for an embedded branch
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const {
      return ((uint64_t{key.parent} << 32 ^ uint64_t{key.type} << 12 ^ key.label) *
              0x9e3779b97f4a7c15) >>
             32;
    }
  };
  struct Outcome {
    Number branch = 0;
    uint64_t Branch::*counter = nullptr;  // null if the block counts as a part
  };
  struct Recent {
    Key key;
    Outcome step;
  };

  struct Sums {
    uint64_t bytes = 0;   // of a branch and all below it
    uint64_t folded = 0;  // with the objects of the branches that proved to be its recursion
  };

  [[gnu::noinline]] Outcome lookUp(Key key, Node block);
  Outcome lookUpChain(Number parent, LabelTable::Chain chain, TypeNumber type, Node block);
  Number embed(Number parent, Label label, TypeNumber type, Node block);
  bool hasRoomBelow(Number parent) const;
  Number addBranch(Key key, Node block);
  bool leadsToNodeOfOtherSize(Key key) const;
  std::optional<Number> findListOfVariedNodes(Key key) const;
  std::optional<Number> findRecursion(Number parent, Label label, TypeNumber type);
  std::vector<bool> findRootsWithOneStep() const;
  std::vector<Sums> sumBranches() const;
  void addShares(Merged& merged) const;

  std::span<const Type> types_;
  const LabelTable& labels_;
  uint64_t wordBytes_;
  std::vector<Branch> branches_;
  std::unordered_map<Key, Outcome, KeyHash> steps_;
  std::vector<Recent> recent_ = std::vector<Recent>(kRecent);
};

}  // namespace memwalk
