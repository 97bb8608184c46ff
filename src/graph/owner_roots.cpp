#include "graph/owner_roots.hpp"

#include "base/error.hpp"

namespace memwalk {

void addOwnerRoots(const Roots& roots, std::vector<NamedRoot>& named) {
  std::vector<NamedRoot> owners;
  for (const OwnedBlocks& owned : roots.owned) {
    owners.push_back({.name = {Step::Kind::Global, owned.owner->path}, .hold = Hold::TypedGlobal});
    std::vector<Edge>& edges = owners.back().edges;
    edges.reserve(owned.records.size() + owned.inZone.size() + owned.parts.size());
    const auto link = [&](const std::vector<BlockNumber>& blocks, Label label) {
      for (const BlockNumber block : blocks)
        edges.emplace_back(static_cast<Node>(block), label, Strength::Typed);
    };
    // Only the records count as the holder's objects.
    link(owned.records, Label::value());
    link(owned.inZone, Label::part());
    link(owned.parts, Label::part());
  }
  named.insert(named.begin(), std::make_move_iterator(owners.begin()),
               std::make_move_iterator(owners.end()));
}

void nestOwners(const Roots& roots, LabelTable& labels, std::span<Holder> holders) {
  if (roots.owned.empty()) return;
  for (size_t number = roots.owned.size(); number-- > 0;) {
    const BlockOwner& owner = *roots.owned[number].owner;
    Holder& holder = holders[number];
    MEMWALK_CHECK(holder.parent == kNoHolder && holder.root == holders.front().root + number);
    holder.isOwner = true;
    if (!owner.parent) continue;
    holder.parent = *owner.parent;
    holder.label = labels.labelOf({Step::Kind::Owner, owner.name});
    holders[holder.parent].total += holder.total;
  }
  for (Holder& holder : holders) {
    if (holder.parent != kNoHolder) holder.root = holders[holder.parent].root;
  }
}

}  // namespace memwalk
