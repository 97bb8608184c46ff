#include "questions/heap/history_page.hpp"

#include <fmt/core.h>

#include "questions/heap/history_text.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::html {
namespace {

Part timelineSection(const HeapReport& report, RowLimit& limit) {
  Curve heap{"heap", Colour::Used};
  Curve resident{"resident", Colour::Pinned};
  for (const HeapMoment& moment : *report.timeline) {
    heap.nanoseconds.push_back(moment.nanoseconds);
    heap.bytes.push_back(moment.heap);
    if (!moment.resident) continue;
    resident.nanoseconds.push_back(moment.nanoseconds);
    resident.bytes.push_back(*moment.resident);
  }
  std::vector<Curve> curves = {std::move(heap)};
  if (!resident.bytes.empty()) curves.push_back(std::move(resident));

  const text::Growth growth = text::findGrowth(report);
  Table grown{{{fmt::format("stack, from {} to {}", text::describeAge(growth.from),
                            text::describeAge(growth.until))},
               {"grew by", CellKind::Size}}};
  for (const text::Growth::Row& row : limit.first(growth.rows))
    grown.rows.push_back(
        {withStack(label(row.group->key), row.group->stack->frames()), number(row.bytes)});
  return section("Over time", "", {{.curves = std::move(curves)}, table(std::move(grown))});
}

Part peakSection(const HeapReport& report, RowLimit& limit) {
  const std::vector<const Group*> groups = text::rankStacks(report, text::peakOf);
  uint64_t total = 0;
  for (const Group& group : report.groups) total += text::peakOf(group);
  FlameBuilder flame(total);
  for (const Group* group : limit.first(groups))
    flame.addStack(group->stack->frames(), *group->peak);
  return section("At the peak", "Each box is as wide as what was in use then.", {flame.finish()});
}

Part callsSection(const HeapReport& report, RowLimit& limit) {
  const std::vector<const Group*> groups = text::rankStacks(report, text::callsOf);
  Table rows{{{"stack"},
              {"calls", CellKind::Count},
              {"temporary", CellKind::Count},
              {"ever", CellKind::Size},
              {"", CellKind::Bar}}};
  for (const Group* group : limit.first(groups)) {
    rows.rows.push_back({withStack(label(group->key), group->stack->frames()),
                         number(group->allocated->blocks), number(group->temporary),
                         number(group->allocated->bytes),
                         bar(static_cast<double>(group->allocated->blocks))});
  }
  return tableSection("Calls", text::kAboutTemporary, std::move(rows));
}

Part sizesSection(const std::vector<SizeClass>& sizes, RowLimit& limit) {
  Table rows{{{"size up to", CellKind::Size}, {"calls", CellKind::Count}, {"", CellKind::Bar}}};
  for (const SizeClass& size : limit.first(sizes))
    rows.rows.push_back(
        {number(size.upTo), number(size.calls), bar(static_cast<double>(size.calls))});
  return tableSection("Sizes asked for", "", std::move(rows));
}

Part originsSection(const HeapReport& report, RowLimit& limit) {
  Table rows{{{report.by}, {"share", CellKind::Number}, {"samples", CellKind::Count}}};
  for (const Origin& origin : limit.first(*report.origins)) {
    rows.rows.push_back({withStack(label(origin.group), origin.stack),
                         {fmt::format("{:.0f}%", 100 * origin.share), origin.share},
                         number(origin.samples)});
  }
  return tableSection("Where it was allocated", "By the blocks that were sampled.",
                      std::move(rows));
}

}  // namespace

void addHistory(const HeapReport& report, RowLimit& limit, std::vector<Part>& parts) {
  if (report.origins) parts.push_back(originsSection(report, limit));
  if (!report.totals || report.by != "stack") return;
  parts.push_back(card(Tone::Plain, text::describeTotals(report)));
  if (report.timeline) parts.push_back(timelineSection(report, limit));
  parts.push_back(peakSection(report, limit));
  parts.push_back(callsSection(report, limit));
  if (report.sizes) parts.push_back(sizesSection(*report.sizes, limit));
}

}  // namespace memwalk::html
