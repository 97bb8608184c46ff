#include "analysis/holder_groups.hpp"

#include <fmt/core.h>

#include <map>

#include "graph/holder_rows.hpp"

namespace memwalk {
namespace {

Group withType(std::string key, const Analysis& analysis, const Holder& holder) {
  Group group{holder.total, std::move(key)};
  if (holder.example == kNoNode || holder.isMixed()) return group;
  const Type& type = analysis.types().types()[holder.type];
  group.type = type.objectName();
  group.guessed = type.guessed;
  if (!holder.isEmbedded) group.example = analysis.heap().index[holder.example].range.start;
  return group;
}

// An interpreter has tens of thousands of globals. The small ones go by the name of their family.
std::string keyOfRoot(const HeapGraph& graph, const Holder& holder) {
  constexpr uint64_t kSmallestListed = 16 * kKiB;
  const NamedRoot& root = graph.root(holder.root);
  const bool isSummed =
      root.isAlwaysSummed || (!root.family.empty() && holder.total.bytes < kSmallestListed);
  return isSummed ? std::string(root.family) : root.name.text();
}

// Such as the blocks of one type that a stack points at.
bool sharesPathOfParent(const Holder& holder) {
  return holder.parent != kNoHolder && holder.label == Label::value();
}

class RetainerLister {
 public:
  // What is smaller than `leastBytes` counts as its parent's own.
  RetainerLister(const Analysis& analysis, uint64_t leastBytes)
      : analysis_(analysis),
        graph_(analysis.graph()),
        holders_(graph_.holders()),
        leastBytes_(leastBytes) {
    for (HolderNumber number = 0; number < holders_.size(); ++number) {
      const Holder& holder = holders_[number];
      if (holder.parent != kNoHolder && holder.total.blocks != 0 &&
          holder.total.bytes >= leastBytes)
        children_[holder.parent].push_back(number);
      if (holder.parent == kNoHolder && holder.total.blocks != 0)
        rootsByKey_[keyOfRoot(graph_, holder)].push_back(number);
    }
  }

  // Depth first, the largest first.
  std::vector<RetainerRow> list() && {
    std::vector<std::pair<RetainerRow, std::vector<HolderNumber>>> roots;
    for (const auto& [key, numbers] : rootsByKey_) {
      auto& [row, listed] = roots.emplace_back(
          RetainerRow{
              withType(key, analysis_, numbers.size() == 1 ? holders_[numbers.front()] : Holder())},
          0);
      static_cast<Tally&>(row) = {};
      for (const HolderNumber number : numbers) {
        const Holder& holder = holders_[number];
        const NamedRoot& root = graph_.root(holder.root);
        const bool hasRowsBelow = root.isAlwaysSummed || root.name.text() == key;
        row += holder.total;
        row.own += hasRowsBelow ? holder.own : holder.total;
        row.objects += holder.objects;
        if (hasRowsBelow) listed.push_back(number);
      }
    }
    std::ranges::stable_sort(roots, std::greater(),
                             [](const auto& root) { return root.first.bytes; });
    for (auto& [row, listed] : roots) addRow(std::move(row), listed);
    return std::move(rows_);
  }

 private:
  // Adds `row`, and then the rows below the holders that it stands for. A holder whose objects are
  // of several types has a row for each.
  void addRow(RetainerRow row, const std::vector<HolderNumber>& numbers) {
    std::vector<std::pair<RetainerRow, std::vector<HolderNumber>>> below;
    for (const HolderNumber number : numbers) {
      for (const TypeShare& share : graph_.sharesOf(number)) {
        if (share.tally.bytes < leastBytes_) continue;
        const Type& type = analysis_.types().types()[share.type];
        below.emplace_back(RetainerRow{{share.tally, type.ownName(), type.guessed, type.ownName()},
                                       row.depth + 1,
                                       share.tally,
                                       share.objects},
                           0);
        row.own = row.own - share.tally;
        row.objects -= share.objects;
      }
      for (const HolderNumber child : children_[number]) {
        const Holder& holder = holders_[child];
        Group group = describeHolder(analysis_, child);
        if (sharesPathOfParent(holder))
          group.key = analysis_.types().types()[holder.type].ownName();
        // How many of its parent's objects have that member in use is not known.
        const uint64_t objects = holder.isEmbedded && holder.objects > 1 ? 0 : holder.objects;
        below.push_back({{std::move(group), row.depth + 1, holder.own, objects}, {child}});
      }
    }
    rows_.push_back(std::move(row));
    std::ranges::stable_sort(below, std::greater(),
                             [](const auto& each) { return each.first.bytes; });
    for (auto& [next, holders] : below) addRow(std::move(next), holders);
  }

  const Analysis& analysis_;
  const HeapGraph& graph_;
  std::span<const Holder> holders_;
  uint64_t leastBytes_;
  std::map<std::string, std::vector<HolderNumber>> rootsByKey_;
  std::map<HolderNumber, std::vector<HolderNumber>> children_;
  std::vector<RetainerRow> rows_;
};

std::string stableKeyOf(const Analysis& analysis, HolderNumber number) {
  const HeapGraph& graph = analysis.graph();
  const Holder& holder = graph.holders()[number];
  const NamedRoot& root = graph.root(holder.root);
  if (holder.parent == kNoHolder && !root.family.empty()) return keyOfRoot(graph, holder);
  std::string path = graph.pathToStartOf(number).stable().text();
  return sharesPathOfParent(holder)
             ? fmt::format("{}: {}", path, analysis.types().types()[holder.type].ownName())
             : path;
}

}  // namespace

Group describeHolder(const Analysis& analysis, HolderNumber holder) {
  const HeapGraph& graph = analysis.graph();
  return withType(graph.pathOf(holder).text(), analysis, graph.holders()[holder]);
}

Grouping groupByRetainer(const Analysis& analysis) {
  constexpr uint64_t kFinestShare = 10'000;
  const HeapGraph& graph = analysis.graph();
  Grouping result{
      .retainers = RetainerLister(analysis, analysis.heap().used().bytes / kFinestShare).list(),
      .caveats = analysis.reachability().caveats};
  for (const RetainerRow& row : *result.retainers) {
    if (row.depth == 0) result.groups.push_back(row);
  }
  result.keyOf = [&graph](const Block& block) {
    const Node root = graph.holders()[graph.holderOf(static_cast<Node>(block.number))].root;
    return keyOfRoot(graph, graph.holders()[graph.holderOf(root)]);
  };
  return result;
}

Grouping groupByHolder(const Analysis& analysis) {
  const HeapGraph& graph = analysis.graph();
  const std::span<const Holder> holders = graph.holders();
  std::vector<HolderNumber> heads = groupHolders(graph);
  std::vector<Tally> tallies(holders.size());
  for (HolderNumber number = 0; number < holders.size(); ++number)
    tallies[heads[number]] += holders[number].own;

  std::map<std::string, Group> byKey;
  for (HolderNumber head = 0; head < holders.size(); ++head) {
    if (tallies[head].blocks == 0) continue;
    const auto [known, isNew] = byKey.try_emplace(stableKeyOf(analysis, head));
    Group& group = known->second;
    const Tally sum = group + tallies[head];
    group = withType(known->first, analysis, isNew ? holders[head] : Holder());
    static_cast<Tally&>(group) = sum;
  }
  Grouping result{.caveats = analysis.reachability().caveats};
  for (auto& [key, group] : byKey) result.groups.push_back(std::move(group));
  result.keyOf = [&analysis, heads = std::move(heads),
                  keys = std::map<HolderNumber, std::string>()](const Block& block) mutable {
    const auto [known, isNew] =
        keys.try_emplace(heads[analysis.graph().holderOf(static_cast<Node>(block.number))]);
    if (isNew) known->second = stableKeyOf(analysis, known->first);
    return known->second;
  };
  return result;
}

bool hasNamedHolders(const Analysis& analysis) {
  if (analysis.isRecording() || analysis.isHeapUnknown() || analysis.whyNoGraph() != nullptr)
    return false;
  const HeapGraph& graph = analysis.graph();
  uint64_t named = 0;
  for (const Holder& holder : graph.holders()) {
    const Step::Kind kind = graph.root(holder.root).name.kind;
    if (kind == Step::Kind::Global || kind == Step::Kind::Local || kind == Step::Kind::Symbol ||
        kind == Step::Kind::Tasks)
      named += holder.own.bytes;
  }
  return named > analysis.heap().used().bytes / 2;
}

}  // namespace memwalk
