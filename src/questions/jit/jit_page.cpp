#include <fmt/core.h>

#include <map>

#include "base/saturating.hpp"
#include "base/units.hpp"
#include "questions/jit/jit_text.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {
namespace {

// From the first load to the last load or unload.
struct LogSpan {
  uint64_t start = UINT64_MAX;
  uint64_t end = 0;

  explicit LogSpan(const std::vector<JitMethod>& methods) {
    for (const JitMethod& method : methods) {
      start = std::min(start, method.loaded.value_or(0));
      end = std::max({end, method.loaded.value_or(0), method.unloaded.value_or(0)});
    }
  }
};

// A point for each load would make the page too large. Each thousandth of the time keeps its
// highest level and its last, so no peak is lost.
Part liveCodeSection(const std::vector<JitMethod>& methods, LogSpan span) {
  constexpr uint64_t kSteps = 1000;
  std::map<uint64_t, uint64_t> changes;  // by time; a fall wraps around
  for (const JitMethod& method : methods) {
    changes[method.loaded.value_or(0)] += method.bytes;
    if (method.unloaded) changes[*method.unloaded] -= method.bytes;
  }
  const uint64_t step = (span.end - span.start) / kSteps + 1;
  Curve curve{"code alive", Colour::Used};
  uint64_t alive = 0;
  for (const auto& [time, change] : changes) {
    const uint64_t since = minus(time, span.start);
    if (curve.bytes.empty() || curve.nanoseconds.back() / step != since / step) {
      curve.nanoseconds.insert(curve.nanoseconds.end(), 3, since);
      curve.bytes.insert(curve.bytes.end(), 3, alive);
    }
    alive += change;
    uint64_t& highest = curve.bytes[curve.bytes.size() - 2];
    highest = std::max(highest, alive);
    curve.bytes.back() = alive;
  }
  return section(
      "Code alive, over time",
      fmt::format("Time counts from the first load, at {}.", text::formatTime(span.start)),
      {{.curves = std::vector{std::move(curve)}}});
}

using CodePlace = std::pair<std::optional<uint64_t>, Address>;  // in a process

// Every method that ever covered that address. No two of them did so at once.
Lane laneOf(CodePlace place, const std::vector<JitMethod>& methods, uint64_t end,
            size_t mostBoxes) {
  Lane lane{hex(place.second)};
  size_t left = 0;
  for (const JitMethod& method : methods) {
    if (method.pid != place.first ||
        !Range::sized(method.address, method.bytes).contains(place.second))
      continue;
    const Lifetime box{label(method.name), method.unloaded ? Colour::Free : Colour::Used,
                       method.loaded.value_or(0), method.unloaded.value_or(end)};
    if (lane.boxes.size() <= mostBoxes) {
      lane.boxes.push_back(box);
    } else {
      lane.boxes.back() = {counted(++left + 1, "more method"), Colour::Other,
                           lane.boxes.back().from, box.until};
    }
  }
  return lane;
}

Part lanesSection(const JitListReport& report, LogSpan span, RowLimit& limit) {
  constexpr size_t kMostLanes = 20;
  constexpr size_t kMostBoxes = 200;
  std::map<CodePlace, size_t> counts;
  for (const JitReuse& reuse : *report.reuses) ++counts[{reuse.pid, reuse.address}];
  std::vector<std::pair<CodePlace, size_t>> places(counts.begin(), counts.end());
  std::ranges::stable_sort(places, std::greater(), &std::pair<CodePlace, size_t>::second);
  places.resize(std::min({places.size(), kMostLanes, limit.top()}));

  LifetimeChart chart{span.end, span.end};
  for (const auto& [place, count] : places) {
    Lane lane = laneOf(place, report.methods, span.end, kMostBoxes);
    if (lane.boxes.empty()) continue;
    if (report.processes.size() > 1) lane.label += fmt::format(" in {}", place.first.value_or(0));
    chart.start = std::min(chart.start, lane.boxes.front().from);
    chart.lanes.push_back(std::move(lane));
  }
  if (chart.lanes.empty()) return {};
  const std::string which = places.size() == counts.size()
                                ? "each address that was reused"
                                : fmt::format("the {} most reused of {} addresses", places.size(),
                                              formatCount(counts.size()));
  const std::vector<LegendKey> legend = {{Colour::Free, "ended"},
                                         {Colour::Used, "alive at the end"}};
  return section("Who had each address",
                 fmt::format("A row for {}. A box is as wide as its method's life.", which),
                 {{.legend = legend}, {.lifetimes = std::move(chart)}});
}

Part reusesSection(const JitListReport& report, RowLimit& limit) {
  Table rows{{{"when", CellKind::Number},
              {"address", CellKind::Address},
              {"new method"},
              {"", CellKind::Word},
              {"old method"},
              {"why it ended", CellKind::Word}}};
  for (const JitReuse& reuse : limit.first(*report.reuses)) {
    Cell later{label(reuse.later)};
    if (report.processes.size() > 1) later.note = fmt::format("in pid {}", reuse.pid.value_or(0));
    rows.rows.push_back({{text::formatTime(reuse.time), number(reuse.time).value},
                         {hex(reuse.address)},
                         std::move(later),
                         {"replaced"},
                         {label(reuse.earlier)},
                         {text::describeEnd(reuse.ended, reuse.inferred)}});
  }
  return tableSection(std::string(text::kReusesCaption), "", std::move(rows));
}

}  // namespace

Page pageOf(const JitListReport& report, RowLimit& limit) {
  Draft draft(limit, [&](text::Page& page) { text::write(report, page); });
  if (report.reuses) {
    draft.replace(text::kReusesCaption, reusesSection(report, limit));
  } else if (report.reuseCount > 0U) {
    draft.addBefore(text::kMethodsCaption,
                    card(Tone::Caution,
                         "This report was saved without --reused, so it does not say what "
                         "replaced what. Make the page from the log."));
  }
  // A picture of some of the methods would pass for one of them all.
  const bool canDraw =
      !report.ambiguous && !report.methods.empty() && report.methods.size() == report.methodCount();
  if (canDraw) {
    const LogSpan span(report.methods);
    if (report.reuses) draft.add(lanesSection(report, span, limit));
    draft.add(liveCodeSection(report.methods, span));
  }
  if (report.reuses)
    draft.add(Draft(limit, [&](text::Page& page) { text::writeMethods(report.methods, page); }));
  return std::move(draft).finish();
}

}  // namespace memwalk::html
