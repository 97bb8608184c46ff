#include "graph/holder_rows.hpp"

#include <algorithm>
#include <map>

namespace memwalk {
namespace {

class RowChooser {
 public:
  RowChooser(const HeapGraph& graph, uint64_t leastBytes)
      : graph_(graph), holders_(graph.holders()), leastBytes_(leastBytes) {
    for (HolderNumber number = 0; number < holders_.size(); ++number) {
      const Holder& holder = holders_[number];
      if (holder.parent == kNoHolder) continue;
      const bool isLarge = holder.total.bytes >= leastBytes;
      if (isLarge || (holder.isOfElements() && holders_[holder.parent].total.bytes >= leastBytes))
        children_[holder.parent].push_back(number);
    }
  }

  std::vector<HolderRow> choose() && {
    std::map<std::string_view, Tally> rest;
    for (HolderNumber number = 0; number < holders_.size(); ++number) {
      const Holder& holder = holders_[number];
      if (holder.parent != kNoHolder || holder.total.blocks == 0) continue;
      const NamedRoot& root = graph_.root(holder.root);
      if (root.hold >= Hold::Lost) {
        rows_.push_back({number, largestChildOf(number), {}, holder.total});
      } else if (holder.total.bytes < leastBytes_ || root.isAlwaysSummed) {
        rest[root.family] += holder.total;
      } else {
        rest[root.family] += holder.total - addRows(number, 0);
      }
    }
    const auto isLarger = [](const HolderRow& a, const HolderRow& b) {
      return a.tally.bytes > b.tally.bytes;
    };
    std::ranges::stable_sort(rows_, isLarger);
    for (; rows_.size() > kMostHolderRows; rows_.pop_back()) rest[""] += rows_.back().tally;
    for (const auto& [family, tally] : rest) {
      if (tally.blocks != 0) rows_.push_back({.family = family, .tally = tally});
    }
    std::ranges::stable_sort(rows_, isLarger);
    return std::move(rows_);
  }

 private:
  HolderNumber largestChildOf(HolderNumber parent) const {
    HolderNumber largest = parent;
    for (HolderNumber number = parent + 1; number < holders_.size(); ++number) {
      if (holders_[number].parent == parent &&
          (largest == parent || holders_[number].total.bytes > holders_[largest].total.bytes))
        largest = number;
    }
    return largest;
  }

  // Such as sixteen databases, of which one has a million keys.
  bool isFewAboveMany(HolderNumber number) const {
    constexpr uint64_t kMostOfFew = 32;
    constexpr uint64_t kFarMore = 100;
    const Holder& holder = holders_[number];
    if (holder.objects > kMostOfFew) return false;
    for (auto below = children_.find(number); below != children_.end();) {
      const auto most = std::ranges::find_if(below->second, [&](HolderNumber child) {
        return holders_[child].total.bytes > holder.total.bytes / 4 * 3;
      });
      if (most == below->second.end()) break;
      if (holders_[*most].objects >= kFarMore * holder.objects) return true;
      below = children_.find(*most);
    }
    return false;
  }

  bool fansOut(HolderNumber number) const {
    constexpr uint64_t kFewestOfMany = 8;
    const Holder& holder = holders_[number];
    return !isFewAboveMany(number) &&
           holder.objects >=
               std::max(kFewestOfMany, holder.parent == kNoHolder
                                           ? 0
                                           : kFewestOfMany * holders_[holder.parent].objects);
  }

  // The holder of its many elements, if it is a container that is mostly those. A list is its own.
  std::optional<HolderNumber> elementsOf(HolderNumber number) {
    const Holder& holder = holders_[number];
    if (!holder.isOfElements() && fansOut(number)) return number;
    std::optional<HolderNumber> best;
    uint64_t bestWeight = 0;
    uint64_t bytes = holder.own.bytes;
    for (const HolderNumber child : children_[number]) {
      const Holder& elements = holders_[child];
      if (!elements.isOfElements() || !fansOut(child)) continue;
      bytes += elements.total.bytes;
      // A map is known by its values, unless nearly all of it is keys.
      const uint64_t weight = elements.total.bytes / (elements.label == Label::key() ? 4 : 1);
      if (weight >= bestWeight) std::tie(best, bestWeight) = std::pair(child, weight);
    }
    return 2 * bytes >= holder.total.bytes ? best : std::nullopt;
  }

  // Returns what the new rows cover. `manyBytes` is the size of the nearest container above that
  // has many elements, or 0. Inside one, only another such container is worth a row.
  Tally addRows(HolderNumber number, uint64_t manyBytes) {
    const Holder& holder = holders_[number];
    // A list of dicts is one thing, as the dicts add no name.
    const std::optional<HolderNumber> elements =
        manyBytes != 0 && holder.isOfElements() ? std::nullopt : elementsOf(number);
    const uint64_t bytesAbove = elements ? holder.total.bytes : manyBytes;
    Tally covered;
    for (const HolderNumber child : std::vector(children_[number])) {
      if (holders_[child].total.bytes >= std::max(leastBytes_, bytesAbove / 4))
        covered += addRows(child, bytesAbove);
    }
    const Tally rest = holder.total - covered;
    const bool isWorthRow =
        elements ? rest.blocks != 0 : manyBytes == 0 && rest.bytes >= leastBytes_;
    if (!isWorthRow) return covered;
    rows_.push_back(
        {number, elements.value_or(number), {}, rest, elements.has_value(), manyBytes != 0});
    return holder.total;
  }

  const HeapGraph& graph_;
  std::span<const Holder> holders_;
  uint64_t leastBytes_;
  std::map<HolderNumber, std::vector<HolderNumber>> children_;  // the large ones, and elements
  std::vector<HolderRow> rows_;
};

}  // namespace

std::vector<HolderRow> chooseHolderRows(const HeapGraph& graph) {
  uint64_t bytes = 0;
  for (const Holder& holder : graph.holders()) bytes += holder.own.bytes;
  return RowChooser(graph, bytes / 100 + 1).choose();
}

std::vector<HolderNumber> groupHolders(const HeapGraph& graph) {
  constexpr uint64_t kFewestOfMany = 32;
  constexpr uint64_t kSmallestGroup = 4 * kKiB;
  const std::span<const Holder> holders = graph.holders();
  std::vector<uint64_t> elements(holders.size());
  for (HolderNumber number = 0; number < holders.size(); ++number) {
    const Holder& holder = holders[number];
    if (holder.isOfElements()) {
      elements[holder.parent] = std::max(elements[holder.parent], holder.objects);
    } else if (holder.isRecursive || holder.label == Label::value()) {
      elements[number] = holder.objects;
    }
  }

  std::vector<HolderNumber> groups(holders.size());
  std::vector<bool> isInContainer(holders.size());
  for (HolderNumber number = 0; number < holders.size(); ++number) {
    const Holder& holder = holders[number];
    groups[number] = number;
    if (holder.parent == kNoHolder) continue;
    const HolderNumber above = groups[holder.parent];
    if (holder.isOwner) {
      if (holders[above].objects >= kFewestOfMany) groups[number] = above;
      continue;
    }
    isInContainer[number] = isInContainer[holder.parent] || elements[holder.parent] != 0;
    const bool isDead =
        graph.root(holder.root).hold >= Hold::Lost && holders[holder.parent].parent != kNoHolder;
    if (elements[above] >= kFewestOfMany || isDead || holder.total.bytes < kSmallestGroup ||
        (isInContainer[number] && elements[number] == 0))
      groups[number] = above;
  }
  return groups;
}

}  // namespace memwalk
