#include <fmt/core.h>

#include "base/frame_text.hpp"
#include "base/units.hpp"
#include "questions/leaks/leaks_text.hpp"
#include "report/html/parts.hpp"

namespace memwalk::html {
namespace {

constexpr std::array kTotalsRows = {kDefinite, kIndirect,    kPossible, kSuppressed,
                                    kGarbage,  kIntentional, kReachable};

std::string nameOfLeak(const LeakGroup& group) {
  std::string name =
      (group.isNew == true ? "NEW: " : "") +
      (group.type ? label(*group.type, group.guessed) : formatCount(group.blockBytes) + " B");
  const std::vector<Frame> frames = group.stack.frames();
  if (frames.empty()) return name;
  const auto own = std::ranges::find_if(
      frames, [](const Frame& frame) { return frame.file && !isOfStandardLibrary(frame); });
  return name + ", from " + frameLabel(own == frames.end() ? frames.front() : *own);
}

Part totalsTable(const LeaksReport& report) {
  Table rows{{{"kind", CellKind::Word},
              {"bytes", CellKind::Size},
              {"blocks", CellKind::Count},
              {"", CellKind::Remark}}};
  for (const LeakKindInfo& kind : kTotalsRows) {
    const Tally tally = report.tallyOf(kind);
    if (tally.blocks == 0) continue;
    rows.rows.push_back({{std::string(kind.label)},
                         number(tally.bytes),
                         number(tally.blocks),
                         {std::string(kind.meaning)}});
  }
  return table(std::move(rows));
}

Part lostStacksSection(std::span<const LeakGroup> groups, uint64_t lostBytes) {
  FlameBuilder flame(lostBytes);
  bool hasStacks = false;
  for (const LeakGroup& group : groups) {
    if (group.kind != kDefinite.name && group.kind != kIndirect.name) continue;
    flame.addStack(group.stack.frames(), group.bytes);
    hasStacks = hasStacks || !group.stack.empty();
  }
  return hasStacks ? section("Where the lost blocks were allocated", "", {flame.finish()}) : Part();
}

Part kindSection(std::span<const LeakGroup> groups, const LeakKindInfo& kind) {
  Table rows{{{"what"},
              {"bytes", CellKind::Size},
              {"blocks", CellKind::Count},
              {"for example", CellKind::Address}}};
  bool hasGuesses = false;
  for (const LeakGroup& group : groups) {
    if (group.kind != kind.name) continue;
    Cell what = withStack(nameOfLeak(group), group.stack.frames());
    if (group.holds && group.holds->blocks != 0)
      what.note = fmt::format("with {} hanging from it", text::describe(*group.holds));
    if (group.pid)
      what.note = (what.note ? *what.note + ", " : "") + text::describeProcessesOf(group);
    what.contents = group.contents;
    rows.rows.push_back(
        {std::move(what), number(group.bytes), number(group.blocks), {hex(group.example)}});
    hasGuesses = hasGuesses || group.guessed;
  }
  return tableSection(headline(std::string(kind.label)), hasGuesses ? text::kAboutGuesses : "",
                      std::move(rows));
}

// Of one process, without its children.
void addLeakParts(const LeaksReport& report, RowLimit& limit, std::vector<Part>& parts) {
  addCrashParts(report.death, report.damage, parts);
  const std::span<const LeakGroup> groups = limit.first(report.groups);
  parts.push_back(totalsTable(report));
  parts.push_back(lostStacksSection(groups, report.lost().bytes));
  for (const LeakKindInfo& kind : kLeakKinds) parts.push_back(kindSection(groups, kind));
}

Part childSection(const LeaksReport& child, const std::string& conclusion, RowLimit& limit) {
  std::vector<Part> parts;
  for (const Warning& warning : child.warnings) parts.push_back(card(Tone::Caution, warning.text));
  addLeakParts(child, limit, parts);
  return section(fmt::format("{} (pid {}): {}", child.target.program, child.target.pid.value_or(0),
                             headline(conclusion)),
                 "", std::move(parts));
}

}  // namespace

// A child has a section only if it leaks, died or was not fully checked.
Page pageOf(const LeaksReport& report, RowLimit& limit) {
  const text::LeakConclusion own = text::conclusionOf(report);
  Page page{text::nameOf(report.target), headline(own.text)};
  addLeakParts(report, limit, page.parts);

  size_t leaking = 0;
  size_t clean = 0;
  for (const LeaksReport& child : report.children) {
    const text::LeakConclusion conclusion = text::conclusionOf(child);
    leaking += conclusion.hasNewLeaks ? 1 : 0;
    if (conclusion.tone == text::Tone::Good && child.complete) {
      ++clean;
    } else {
      page.parts.push_back(childSection(child, conclusion.text, limit));
    }
  }

  const size_t children = report.children.size();
  const std::string ofAll =
      fmt::format("of its {} {}", children, children == 1 ? "child" : "children");
  const bool isClean = own.tone == text::Tone::Good;
  if (clean != 0)
    page.parts.push_back(
        card(Tone::Plain,
             fmt::format("No {}leaks in {} {}.", report.hasBaseline ? "new " : "", clean, ofAll)));
  if (leaking != 0)
    page.headline =
        fmt::format("{}Leaks in {} {}", isClean ? "" : page.headline + ". ", leaking, ofAll);
  page.tone = own.hasNewLeaks || leaking != 0 ? Tone::Bad
              : isClean && clean == children  ? Tone::Good
                                              : Tone::Plain;
  return page;
}

}  // namespace memwalk::html
