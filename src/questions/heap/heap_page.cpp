#include "questions/heap/heap_page.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "questions/heap/heap_report.hpp"
#include "questions/heap/history_page.hpp"
#include "report/text/page.hpp"

namespace memwalk::html {
namespace {

Part zonesSection(const std::vector<ZoneReport>& zones) {
  Table rows{{{"zone"},
              {"in use", CellKind::Size},
              {"blocks", CellKind::Count},
              {"free", CellKind::Size}}};
  for (const ZoneReport& zone : zones) {
    rows.rows.push_back({{zone.allocator + " " + label(zone.name)},
                         number(zone.used.bytes),
                         number(zone.used.blocks),
                         number(zone.free.bytes)});
  }
  return tableSection("Zones", "", std::move(rows));
}

Part groupsSection(const HeapReport& report, uint64_t usedBytes, RowLimit& limit) {
  if (report.retainers) return retainersSection(limit.first(*report.retainers), usedBytes);
  if (report.by == "stack") return stacksSection(limit.first(report.groups), usedBytes);
  return tableSection("By " + report.by, report.by == "type" ? text::kAboutGuesses : "",
                      groupTable(limit.first(report.groups), report.by));
}

}  // namespace

Table groupTable(std::span<const Group> groups, const std::string& by) {
  const bool hasPeaks =
      std::ranges::any_of(groups, [](const Group& group) { return group.peak.has_value(); });
  Table rows{{{by}, {"in use", CellKind::Size}, {"blocks", CellKind::Count}}};
  const bool hasErrors =
      std::ranges::any_of(groups, [](const Group& group) { return group.error.has_value(); });
  if (hasErrors) rows.columns.push_back({"error", CellKind::Size});
  if (hasPeaks) rows.columns.push_back({"at peak", CellKind::Size});
  if (by == "stack") rows.columns.push_back({"ever", CellKind::Size});
  rows.columns.push_back({"", CellKind::Bar});

  for (const Group& group : groups) {
    Cell name =
        withStack(label(group.key, group.isKeyGuessed()), group.stack.value_or(Stack()).frames());
    name.contents = group.contents;
    if (by == "size") name.value = number(parseNumber(group.key)).value;
    std::vector<Cell> row = {std::move(name), number(group.bytes), number(group.blocks)};
    if (hasErrors) row.push_back(number(group.error));
    if (hasPeaks) row.push_back(number(group.peak));
    if (by == "stack") row.push_back(group.allocated ? number(group.allocated->bytes) : Cell());
    row.push_back(bar(static_cast<double>(group.bytes)));
    rows.rows.push_back(std::move(row));
  }
  return rows;
}

Part retainersSection(std::span<const RetainerRow> rows, uint64_t usedBytes) {
  FlameBuilder flame(usedBytes);
  Table paths{{{"path"},
               {"type"},
               {"held", CellKind::Size},
               {"own", CellKind::Size},
               {"blocks", CellKind::Count}}};
  std::vector<std::pair<size_t, std::string>> above = {
      {FlameBuilder::kRoot, ""}};  // boxes and paths
  for (const RetainerRow& row : rows) {
    if (row.depth >= above.size()) continue;
    above.resize(row.depth + 1);
    const std::string name = label(row.key, row.isKeyGuessed());
    const bool isLost = row.depth == 0 && row.key == "lost";
    // A row for one type has the path of the row above it.
    above.emplace_back(flame.add(above.back().first, name, row.bytes, isLost),
                       row.key == row.type ? above.back().second : name);
    paths.rows.push_back({{above.back().second},
                          {label(row.type.value_or(""), row.guessed)},
                          number(row.bytes),
                          number(row.own.bytes),
                          number(row.blocks)});
  }
  std::ranges::stable_sort(paths.rows, std::greater(),
                           [](const std::vector<Cell>& row) { return row[2].value; });
  return section(
      "What keeps it alive",
      fmt::format(
          "Each box is as wide as all that it holds. Click to zoom in; Escape zooms out. {}",
          text::kAboutGuesses),
      {flame.finish(), table(std::move(paths))});
}

Part stacksSection(std::span<const Group> groups, uint64_t usedBytes) {
  FlameBuilder flame(usedBytes);
  for (const Group& group : groups) {
    if (group.stack) flame.addStack(group.stack->frames(), group.bytes);
  }
  return section("Where it was allocated",
                 "Callers are above, and each box is as wide as what is still in use.",
                 {flame.finish(), table(groupTable(groups, "stack"))});
}

Page pageOf(const HeapReport& report, RowLimit& limit) {
  Page page{text::nameOf(report.target), headline(text::conclusionOf(report))};
  if (!report.used) return page;
  addCrashParts(std::nullopt, report.damage, page.parts);
  page.parts.push_back(groupsSection(report, report.used->bytes, limit));
  addHistory(report, limit, page.parts);
  if (report.mappings) {
    page.parts.push_back(tableSection("Anonymous mappings", "Not made by malloc.",
                                      groupTable(limit.first(*report.mappings), "stack")));
  }
  page.parts.push_back(zonesSection(report.zones));
  return page;
}

}  // namespace memwalk::html
