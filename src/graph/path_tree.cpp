#include "graph/path_tree.hpp"

#include <map>

namespace memwalk {

namespace {

// A heap that is only scanned can have as many paths as blocks. Past these, paths are cut short.
constexpr uint32_t kDeepestPath = 32;
constexpr size_t kMostSteps = 500'000;

// An array is an object in its own right, unless it is a collection's storage.
bool isPartOfSource(Label label, const Type& type) {
  return type.kind == Type::Kind::Internal ||
         (label == Label::part() && type.kind == Type::Kind::Array && type.isDeclared);
}

}  // namespace

PathTree::Number PathTree::addRoot(Node root) {
  if (branches_.size() + 1 >= size_t{1} << kNumberBits) refuseVastGraph();
  branches_.push_back({kNoHolder, root});
  return static_cast<Number>(branches_.size() - 1);
}

bool PathTree::hasRoomBelow(Number parent) const {
  const uint32_t depth = branches_[parent].depth;
  return depth == 0 || (depth < kDeepestPath && steps_.size() < kMostSteps);
}

PathTree::Number PathTree::addBranch(Key key, Node block) {
  const Number number = addRoot(branches_[key.parent].root);
  Branch& branch = branches_[number];
  branch.parent = key.parent;
  branch.label = Label(key.label);
  branch.type = key.type;
  branch.depth = branches_[key.parent].depth + 1;
  branch.example = block;
  return number;
}

PathTree::Number PathTree::embed(Number parent, Label label, TypeNumber type, Node block) {
  if (const std::optional<LabelTable::Chain> chain = labels_.chainOf(label)) {
    parent = embed(parent, chain->first, chain->type, block);
    label = chain->last;
  }
  const Key key{parent, label.bits(), ~type};
  if (const auto known = steps_.find(key); known != steps_.end()) return known->second.branch;
  if (!hasRoomBelow(parent)) return parent;
  const Number number = addBranch({parent, label.bits(), type}, block);
  branches_[number].isEmbedded = true;
  steps_.emplace(key, Outcome{number});
  return number;
}

PathTree::Outcome PathTree::lookUpChain(Number parent, LabelTable::Chain chain, TypeNumber type,
                                        Node block) {
  const Number part = embed(parent, chain.first, chain.type, block);
  return chain.last == Label::part() ? Outcome{part}
                                     : lookUp({part, chain.last.bits(), type}, block);
}

PathTree::Outcome PathTree::lookUp(Key key, Node block) {
  if (const auto known = steps_.find(key); known != steps_.end()) return known->second;
  const Label label(key.label);
  if (const std::optional<Number> list = findListOfVariedNodes(key)) {
    const Outcome outcome = lookUp({*list, key.label, key.type}, block);
    if (outcome.branch > *list) branches_[outcome.branch].sameAs = *list;
    branches_[key.parent].sameAs = *list;
    return outcome;
  }
  const Branch parent = branches_[key.parent];
  if (leadsToNodeOfOtherSize(key))
    return lookUp({parent.parent, parent.label.bits(), key.type}, block);
  Outcome outcome{key.parent};
  if (const std::optional<LabelTable::Chain> chain = labels_.chainOf(label)) {
    outcome = lookUpChain(key.parent, *chain, key.type, block);
  } else if (!isPartOfSource(label, types_[key.type]) || parent.depth == 0) {
    if (const std::optional<Number> ancestor = findRecursion(key.parent, label, key.type)) {
      outcome = {*ancestor, &Branch::folded};
    } else if (hasRoomBelow(key.parent)) {
      outcome = {addBranch(key, block), &Branch::entered};
    }
  }
  if (steps_.size() < kMostSteps || parent.depth == 0) steps_.emplace(key, outcome);
  return outcome;
}

bool PathTree::leadsToNodeOfOtherSize(Key key) const {
  const Branch& from = branches_[key.parent];
  const Label label(key.label);
  return from.depth != 0 && from.type != key.type &&
         types_[from.type].isNodeLike(types_[key.type]) && label.isOffset() &&
         label.offset() < types_[from.type].linkWords * wordBytes_;
}

// Nameless nodes may differ in size, and then only following one field three times shows the list.
// Twice could be two structures with a pointer at the same offset.
std::optional<PathTree::Number> PathTree::findListOfVariedNodes(Key key) const {
  const Label label(key.label);
  const auto isSuchNode = [&](const Branch& branch) {
    return branch.depth > 1 && branch.label == label && types_[branch.type].isNameless();
  };
  const Branch& from = branches_[key.parent];
  if (!label.isOffset() || !types_[key.type].isNameless() || !isSuchNode(from) ||
      !isSuchNode(branches_[from.parent]))
    return std::nullopt;
  return from.parent;
}

// The ancestor that such a step leads back to, if it is one of a recursive structure.
std::optional<PathTree::Number> PathTree::findRecursion(Number parent, Label label,
                                                        TypeNumber type) {
  const Branch& from = branches_[parent];
  if (from.depth == 0) return std::nullopt;
  std::vector<Number> alike;  // the nearest first
  size_t inARow = 0;          // of those, with no block of another type between
  for (size_t passed = 0, above = parent; branches_[above].depth != 0;
       above = branches_[above].parent) {
    if (branches_[above].isEmbedded) continue;
    if (branches_[above].type == type) alike.push_back(static_cast<Number>(above));
    if (++passed == alike.size()) inARow = passed;
  }
  // A list of entries in a value of a table of entries is not a part of that table's own lists.
  if (types_[type].isDeclared && inARow != 0) alike.resize(inARow);
  const auto byThisStep =
      std::ranges::find(alike, label, [&](Number each) { return branches_[each].label; });

  const Type::Kind kind = types_[type].kind;
  switch (types_[type].isDeclared && kind != Type::Kind::LinkedNode ? Type::Kind::Class : kind) {
    case Type::Kind::LinkedNode: return alike.empty() ? std::nullopt : std::optional(alike.front());
    case Type::Kind::Unknown:
    case Type::Kind::Text:
      if (!label.isOffset()) return std::nullopt;
      if (from.type == type) return parent;
      return byThisStep == alike.end() ? std::nullopt : std::optional(*byThisStep);
    case Type::Kind::Class:
      // One Logger that points at another is no list. A third shows that the first two were one.
      if (alike.size() < 2) return std::nullopt;
      branches_[alike.front()].sameAs = alike.back();
      return alike.front();
    default:
      // A dict of dicts has two levels with a meaning each. Past that it is a tree.
      return alike.size() >= 3 && byThisStep != alike.end() ? std::optional(*byThisStep)
                                                            : std::nullopt;
  }
}

// By branch. A variable with one pointer needs no step to say which, unless that is all there is to
// tell a field of a C structure by.
std::vector<bool> PathTree::findRootsWithOneStep() const {
  std::vector<std::optional<Label>> firstStep(branches_.size());
  std::vector<bool> hasOneStep(branches_.size(), true);
  for (const Branch& branch : branches_) {
    if (branch.depth != 1) continue;
    std::optional<Label>& first = firstStep[branch.parent];
    if (!first) first = branch.label;
    const bool isField =
        branch.label.isOffset() && branch.label.offset() != 0 && types_[branch.type].isNameless();
    if (first != branch.label || isField) hasOneStep[branch.parent] = false;
  }
  return hasOneStep;
}

std::vector<PathTree::Sums> PathTree::sumBranches() const {
  std::vector<Sums> sums(branches_.size());
  for (size_t number = branches_.size(); number-- > 0;) {
    const Branch& branch = branches_[number];
    Sums& sum = sums[number];
    sum.bytes += branch.own.bytes;
    sum.folded += branch.folded;
    if (branch.depth != 0) sums[branch.parent].bytes += sum.bytes;
    if (branch.sameAs != kNoHolder) sums[branch.sameAs].folded += sum.folded + branch.entered;
  }
  return sums;
}

PathTree::Merged PathTree::merge(std::span<const NamedRoot> roots, Node firstRoot) {
  for (Branch& branch : branches_) {
    if (!branch.isEmbedded) continue;
    const Branch& whole = branches_[branch.parent];
    branch.entered = whole.depth == 0 ? 1 : whole.entered + whole.folded;
  }
  const std::vector<Sums> sums = sumBranches();
  const std::vector<bool> hasOneStep = findRootsWithOneStep();
  Merged merged;
  std::vector<Holder>& holders = merged.holders;
  std::unordered_map<Key, HolderNumber, KeyHash> children;
  std::vector<uint64_t> mostBytes;  // of one of each holder's branches
  const auto holderFor = [&](const Branch& branch) {
    const auto next = static_cast<HolderNumber>(holders.size());
    if (branch.depth == 0) return next;
    if (branch.sameAs != kNoHolder) return merged.holderOfBranch[branch.sameAs];
    const HolderNumber parent = merged.holderOfBranch[branch.parent];
    const bool isVariable = roots[branch.root - firstRoot].isVariable();
    if (branch.depth == 1 && isVariable &&
        (branch.label == Label::value() || (branch.label.isOffset() && hasOneStep[branch.parent])))
      return parent;
    // What a stack points at has nothing in common, so there each type is a holder of its own.
    const TypeNumber type = branch.depth == 1 && !isVariable ? branch.type : 0;
    return children.try_emplace({parent, branch.label.bits(), type}, next).first->second;
  };

  for (size_t number = 0; number < branches_.size(); ++number) {
    const Branch& branch = branches_[number];
    const HolderNumber position = merged.holderOfBranch.emplace_back(holderFor(branch));
    if (position == holders.size()) {
      holders.push_back({branch.depth == 0 ? kNoHolder : merged.holderOfBranch[branch.parent],
                         branch.root, branch.label});
      mostBytes.push_back(0);
    }
    Holder& holder = holders[position];
    holder.own += branch.own;
    holder.objects += branch.entered + branch.folded;
    if (branch.depth == 0 ||
        (holder.example != kNoNode && sums[number].bytes <= mostBytes[position]))
      continue;
    mostBytes[position] = sums[number].bytes;
    holder.type = branch.type;
    holder.example = branch.example;
    holder.isEmbedded = branch.isEmbedded;
    holder.isRecursive = sums[number].folded > branch.entered;
  }
  for (size_t number = holders.size(); number-- > 0;) {
    Holder& holder = holders[number];
    holder.total += holder.own;
    if (holder.parent != kNoHolder) holders[holder.parent].total += holder.total;
  }
  addShares(merged);
  return merged;
}

void PathTree::addShares(Merged& merged) const {
  std::vector<Holder>& holders = merged.holders;
  for (size_t number = 0; number < branches_.size(); ++number) {
    const Branch& branch = branches_[number];
    Holder& holder = holders[merged.holderOfBranch[number]];
    if (branch.type == holder.type) holder.objectsOfType += branch.entered + branch.folded;
  }
  std::map<std::pair<HolderNumber, TypeNumber>, TypeShare> shares;
  for (size_t number = 0; number < branches_.size(); ++number) {
    const Branch& branch = branches_[number];
    const HolderNumber holder = merged.holderOfBranch[number];
    if (branch.depth == 0 || !holders[holder].isMixed()) continue;
    TypeShare& share =
        shares.try_emplace({holder, branch.type}, TypeShare{holder, branch.type}).first->second;
    share.objects += branch.entered + branch.folded;
    share.tally += branch.own;
  }
  for (const auto& [key, share] : shares) merged.shares.push_back(share);
}

}  // namespace memwalk
