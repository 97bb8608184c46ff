#include "questions/overview/holders.hpp"

#include <fmt/core.h>

#include <map>

#include "analysis/stack_groups.hpp"
#include "base/units.hpp"
#include "questions/heap/recorded_history.hpp"
#include "questions/overview/runtime_tools.hpp"
#include "report/text/page.hpp"

namespace memwalk {
namespace {

class HolderDescriber {
 public:
  explicit HolderDescriber(const Analysis& analysis)
      : analysis_(analysis),
        graph_(analysis.graph()),
        holders_(graph_.holders()),
        largestChild_(holders_.size(), kNoHolder) {
    for (HolderNumber number = 0; number < holders_.size(); ++number) {
      if (holders_[number].parent == kNoHolder) continue;
      HolderNumber& largest = largestChild_[holders_[number].parent];
      if (largest == kNoHolder || holders_[number].total.bytes > holders_[largest].total.bytes)
        largest = number;
    }
  }

  HolderReport describe(const HolderRow& row) const {
    HolderReport report{row.tally, std::string(row.family.empty() ? kOtherHolders : row.family)};
    if (row.head == kNoHolder) return report;
    // A suspended frame is worth naming, though there is only one in each element.
    HolderNumber shown = row.shown;
    for (const HolderNumber below : largestPartsOf(row)) {
      const std::optional<Step> step = graph_.labels().stepOf(holders_[below].label);
      if (step && step->kind == Step::Kind::Local && holders_[below].total.bytes <= row.tally.bytes)
        shown = below;
    }
    report.path = graph_.pathOf(isDead(row) ? row.head : shown).text();
    report.shared = row.sharedBytes;
    if (holders_[shown].example == kNoNode) return report;
    report.type = typeOf(shown).objectName();
    report.guessed = typeOf(shown).guessed;
    report.isMixed = holders_[shown].isMixed();
    report.objects = holders_[shown].objects;
    return report;
  }

  // A container counts with the rows inside it. 0 for a row that cannot lead.
  uint64_t weightOf(const HolderRow& row) const {
    if (row.head == kNoHolder) return row.family.empty() ? 0 : row.tally.bytes;
    if (isDead(row) || row.isInsideMany) return 0;
    return row.hasMany ? holders_[row.head].total.bytes : row.tally.bytes;
  }

  Finding explain(const HolderRow& row) const {
    Finding held{"held", weightOf(row)};
    LargeHolder holder{{{{Step::Kind::Global, std::string(row.family)}}}};
    std::string rest;
    if (row.head != kNoHolder) {
      const std::vector<HolderNumber> parts = largestPartsOf(row);
      holder = {graph_.pathToStartOf(row.head), typeOf(row.head), typeOf(row.shown),
                graph_.pathOf(parts.empty() ? row.shown : parts.back()), row.hasMany};
      findWhereNamesEnd(row, holder);
      rest = describeContents(row);
      const auto hasName = [&](HolderNumber part) {
        return LabelTable::numberOf(holders_[part].label).has_value();
      };
      if (std::ranges::any_of(parts, hasName))
        rest += fmt::format(". Most of that is in {}", holder.largestPart.text());
    }
    const std::string path = holder.path.text();
    held.remedies = toolsForHeap(path, analysis_.target().pid);  // if it is a runtime's heap
    held.text = fmt::format("{} is held by {}{}{}.", formatBytes(held.bytes),
                            held.remedies.empty() ? "" : "the ", path, rest);
    if (row.sharedBytes.value_or(0) > row.tally.bytes / 2)
      held.text += " Other paths lead to most of it too, so this may not be the one that matters.";
    for (const auto& model : analysis_.models()) {
      if (held.remedies.empty()) held.remedies = model->remediesForHolder(holder);
    }
    for (const auto& model : analysis_.models()) {
      if (auto advice = holder.isNamed ? std::nullopt : model->adviceOnNaming(holder))
        held.remedies.push_back(std::move(*advice));
    }
    return held;
  }

 private:
  // Goes down to most of the row's bytes, and stops at blocks that have no certain type.
  void findWhereNamesEnd(const HolderRow& row, LargeHolder& holder) const {
    const uint64_t half = holders_[row.shown].total.bytes / 2;
    HolderNumber part = row.shown;
    const auto isNamed = [&](HolderNumber each) {
      return !typeOf(each).isNameless() && !typeOf(each).guessed;
    };
    while (isNamed(part) && largestChild_[part] != kNoHolder &&
           holders_[largestChild_[part]].total.bytes > half)
      part = largestChild_[part];
    holder.isNamed = isNamed(part) && typeOf(part).isDeclared;
    if (isNamed(part)) return;
    while (holders_[part].parent != kNoHolder && !isNamed(holders_[part].parent))
      part = holders_[part].parent;
    const std::optional<Step> step = graph_.labels().stepOf(holders_[part].label);
    const HolderNumber owner = holders_[part].parent;
    if (owner == kNoHolder || !typeOf(owner).isDeclared || !step || step->kind != Step::Kind::Field)
      return;
    holder.lastType = typeOf(owner).objectName();
    holder.lastMember = step->name;
  }

  const Type& typeOf(HolderNumber holder) const {
    return analysis_.types().types()[holders_[holder].type];
  }
  bool isDead(const HolderRow& row) const {
    return graph_.root(holders_[row.head].root).hold >= Hold::Lost;
  }

  // The holders below it, in turn, that have most of its bytes.
  std::vector<HolderNumber> largestPartsOf(const HolderRow& row) const {
    std::vector<HolderNumber> parts;
    const uint64_t most = holders_[row.shown].total.bytes / 3 * 2;
    for (HolderNumber part = largestChild_[row.shown];
         part != kNoHolder && holders_[part].total.bytes > most && row.hasMany;
         part = largestChild_[part])
      parts.push_back(part);
    return parts;
  }

  std::string describeObjects(HolderNumber number) const {
    const Holder& holder = holders_[number];
    const Type& type = typeOf(number);
    const std::string name = text::labelled(type.objectName(), type.guessed);
    const bool isObject = type.kind == Type::Kind::Class || type.kind == Type::Kind::Builtin ||
                          !type.elementName.empty();
    if (holder.objectsOfType < holder.objects - holder.objects / 100)
      return fmt::format("{}, mostly {}", counted(holder.objects, isObject ? "object" : "block"),
                         name);
    return isObject ? counted(holder.objects, name + " object")
                    : fmt::format("{} of {}", counted(holder.objects, "block"), name);
  }

  // ", a dict of 182,000 Session objects"
  std::string describeContents(const HolderRow& row) const {
    if (holders_[row.shown].example == kNoNode) return "";
    const Type& container = typeOf(row.head);
    const bool isOneObject =
        holders_[row.head].objects == 1 &&
        (container.kind == Type::Kind::Class || container.kind == Type::Kind::Builtin);
    if (!isOneObject) return ": " + describeObjects(row.shown);
    const bool takesAn = container.objectName().find_first_of("aeioAEIO") == 0;
    const std::string object = fmt::format(
        ", {} {}", takesAn ? "an" : "a", text::labelled(container.objectName(), container.guessed));
    return row.shown == row.head ? object
                                 : fmt::format("{} of {}", object, describeObjects(row.shown));
  }

  const Analysis& analysis_;
  const HeapGraph& graph_;
  std::span<const Holder> holders_;
  std::vector<HolderNumber> largestChild_;
};

// By their paths. The rows that sum small holders are left out.
Grouping groupByRow(const HeapGraph& graph, const std::vector<HolderRow>& rows,
                    std::span<const HolderReport> reports) {
  Grouping grouping;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].head == kNoHolder) continue;
    const auto same = std::ranges::find(grouping.groups, reports[i].path, &Group::key);
    Group& group = same != grouping.groups.end() ? *same : grouping.groups.emplace_back();
    group.key = reports[i].path;
    group += rows[i].tally;
  }
  grouping.keyOf = [&graph, reports, rowOf = findRowOfEachHolder(graph, rows)](const Block& block) {
    const size_t row = rowOf[graph.holderOf(static_cast<Node>(block.number))];
    return row < reports.size() ? reports[row].path : std::string();
  };
  return grouping;
}

}  // namespace

std::vector<size_t> findRowOfEachHolder(const HeapGraph& graph, std::span<const HolderRow> rows) {
  std::map<HolderNumber, size_t> byHead;
  std::map<std::string_view, size_t> byFamily;
  for (size_t row = 0; row < rows.size(); ++row)
    (rows[row].head == kNoHolder ? byFamily[rows[row].family] : byHead[rows[row].head]) = row;
  const size_t others = byFamily.contains("") ? byFamily.at("") : rows.size();

  const std::span<const Holder> holders = graph.holders();
  std::vector<size_t> positions(holders.size());
  for (HolderNumber number = 0; number < holders.size(); ++number) {
    if (const auto own = byHead.find(number); own != byHead.end()) {
      positions[number] = own->second;
    } else if (holders[number].parent != kNoHolder) {
      positions[number] = positions[holders[number].parent];
    } else {
      const auto family = byFamily.find(graph.root(holders[number].root).family);
      positions[number] = family == byFamily.end() ? others : family->second;
    }
  }
  return positions;
}

void addHolders(const Analysis& analysis, OverviewReport& report) {
  if (analysis.isHeapUnknown()) return;
  if (const std::string* why = analysis.whyNoGraph())
    return report.warn(fmt::format("What holds the heap was left out: {}", *why));
  std::vector<HolderRow> rows = chooseHolderRows(analysis.graph());
  measureSharing(analysis.graph(), analysis.heap().index, rows);

  const HolderDescriber describer(analysis);
  std::vector<HolderReport>& holders = report.holders.emplace();
  for (const HolderRow& row : rows) holders.push_back(describer.describe(row));
  if (isSampled(analysis))
    report.origins = findOrigins(analysis, groupByRow(analysis.graph(), rows, holders));
  // A sum of small holders leads only if it dwarfs the rest.
  const auto weightOf = [&](const HolderRow& row) {
    return describer.weightOf(row) * (row.head == kNoHolder ? 1 : 4);
  };
  if (const auto lead = std::ranges::max_element(rows, {}, weightOf);
      lead != rows.end() && weightOf(*lead) != 0)
    report.held = describer.explain(*lead);
}

}  // namespace memwalk
