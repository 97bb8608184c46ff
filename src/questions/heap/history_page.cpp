#include "questions/heap/history_page.hpp"

#include <fmt/core.h>

#include "questions/heap/captions.hpp"
#include "questions/heap/history_text.hpp"

namespace memwalk::html {
namespace {

Part curvesOf(const std::vector<HeapMoment>& timeline) {
  Curve heap{"heap", Colour::Used};
  Curve resident{"resident", Colour::Pinned};
  for (const HeapMoment& moment : timeline) {
    heap.nanoseconds.push_back(moment.nanoseconds);
    heap.bytes.push_back(moment.heap);
    if (!moment.resident) continue;
    resident.nanoseconds.push_back(moment.nanoseconds);
    resident.bytes.push_back(*moment.resident);
  }
  std::vector<Curve> curves = {std::move(heap)};
  if (!resident.bytes.empty()) curves.push_back(std::move(resident));
  return {.curves = std::move(curves)};
}

Part peakSection(const HeapReport& report, RowLimit& limit) {
  const std::vector<const Group*> groups = text::rankStacks(report, text::peakOf);
  uint64_t total = 0;
  for (const Group& group : report.groups) total += text::peakOf(group);
  // A report that was saved with --top has only some of the stacks.
  FlameBuilder flame(std::max(total, report.totals->peak));
  for (const Group* group : limit.first(groups))
    flame.addStack(group->stack->frames(), *group->peak);
  return section("At the peak", "Each box is as wide as what was in use then.", {flame.finish()});
}

Part originsSection(const HeapReport& report, RowLimit& limit) {
  Table rows{{{report.by}, {"share", CellKind::Number}, {"samples", CellKind::Count}}};
  for (const Origin& origin : limit.first(*report.origins)) {
    rows.rows.push_back(
        {withStack(label(origin.group) + (report.by == "size" ? " B" : ""), origin.stack),
         {fmt::format("{:.0f}%", 100 * origin.share), origin.share},
         number(origin.samples)});
  }
  return tableSection(std::string(kOriginsCaption), "By the blocks that were sampled.",
                      std::move(rows));
}

}  // namespace

void addHistory(const HeapReport& report, RowLimit& limit, Draft& draft) {
  if (report.origins) draft.replace(kOriginsCaption, originsSection(report, limit));
  if (!report.totals || report.by != "stack") return;
  if (report.timeline && !report.timeline->empty())
    draft.addAtTopOf(kTimelineCaption, curvesOf(*report.timeline));
  draft.addBefore(kTimelineCaption, peakSection(report, limit));
}

}  // namespace memwalk::html
