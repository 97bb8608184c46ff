#include <fmt/format.h>

#include "base/frame_text.hpp"
#include "base/units.hpp"
#include "questions/leaks/leaks_text.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {
namespace {

std::string nameOfLeak(const LeakGroup& group) {
  std::string name =
      (group.isNew == true ? "NEW: " : "") +
      (group.type ? label(*group.type, group.guessed) : formatCount(group.blockBytes) + " B each");
  const std::vector<Frame> frames = group.stack.frames();
  if (frames.empty()) return name;
  const auto own = std::ranges::find_if(
      frames, [](const Frame& frame) { return frame.file && !isOfStandardLibrary(frame); });
  return name + ", from " + frameLabel(own == frames.end() ? frames.front() : *own);
}

Part lostStacksSection(const LeaksReport& report, RowLimit& limit) {
  std::vector<const LeakGroup*> lost;
  for (const LeakGroup& group : report.groups) {
    if ((group.kind == kDefinite.name || group.kind == kIndirect.name) && !group.stack.empty())
      lost.push_back(&group);
  }
  if (lost.empty()) return {};
  std::ranges::stable_sort(lost, std::greater(), &LeakGroup::bytes);
  FlameBuilder flame(report.lost().bytes);
  for (const LeakGroup* group : limit.first(lost))
    flame.addStack(group->stack.frames(), group->bytes);
  return section("Where the lost blocks were allocated", "", {flame.finish()});
}

std::string notesOnLeak(const LeakGroup& group) {
  std::vector<std::string> notes;
  if (group.holds && group.holds->blocks != 0)
    notes.push_back(fmt::format("with {} hanging from it", text::describe(*group.holds)));
  if (group.pool) notes.push_back("in pool " + label(*group.pool));
  if (group.requested && group.requested != group.bytes)
    notes.push_back(counted(*group.requested, "byte") + " requested");
  if (group.pid) notes.push_back(text::describeProcessesOf(group));
  if (group.offset) notes.push_back(fmt::format("held at offset {}", *group.offset));
  if (group.samples) {
    notes.push_back(fmt::format("the stack of {} of {}",
                                formatCount(group.stackSamples.value_or(0)),
                                counted(*group.samples, "sampled block")));
  }
  return fmt::to_string(fmt::join(notes, "; "));
}

// The size of a leak counts what hangs from it, as that is what fixing it would free.
std::vector<Cell> cellsOfLeak(Cell what, Tally own, uint64_t hangingBytes, std::string example) {
  return {std::move(what),
          number(own.bytes + hangingBytes),
          number(own.bytes),
          number(own.blocks),
          {std::move(example)}};
}

void addLeakRow(const LeakGroup& group, RowLimit& limit, Table& rows) {
  Cell what = withStack(nameOfLeak(group), group.stack.frames());
  what.note = notesOnLeak(group);
  what.contents = group.contents;
  Tally rest = group.holds.value_or(Tally());
  rows.rows.push_back(cellsOfLeak(std::move(what), group, rest.bytes, hex(group.example)));
  for (const Group& part : limit.first(group.hanging)) {
    rows.rows.push_back(
        cellsOfLeak({.text = label(part.key, part.guessed), .depth = 1}, part, 0, ""));
    rest = rest - part;
  }
  if (rest.blocks != 0)
    rows.rows.push_back(cellsOfLeak({.text = "others", .depth = 1}, rest, 0, ""));
}

Part kindSection(const LeaksReport& report, const LeakKindInfo& kind, RowLimit& limit) {
  Tally rest = report.tallyOf(kind);
  std::vector<const LeakGroup*> groups;
  for (const LeakGroup& group : report.groups) {
    if (group.kind != kind.name) continue;
    if (group.isOfRuntime) {
      rest = rest - group;
    } else {
      groups.push_back(&group);
    }
  }
  if (groups.empty() && (kind.name != kDefinite.name || !report.lists(kind))) return {};
  std::ranges::stable_partition(groups,
                                [](const LeakGroup* group) { return group->isNew == true; });

  Table rows{{{"what"},
              {"size", CellKind::Size},
              {"own", CellKind::Size},
              {"blocks", CellKind::Count},
              {"for example", CellKind::Address}}};
  uint64_t restHanging = 0;
  for (const LeakGroup* group : groups) restHanging += group->holds.value_or(Tally()).bytes;
  for (const LeakGroup* group : limit.first(groups)) {
    addLeakRow(*group, limit, rows);
    rest = rest - *group;
    restHanging -= group->holds.value_or(Tally()).bytes;
  }
  if (rest.blocks != 0) rows.sums.push_back(cellsOfLeak({"others"}, rest, restHanging, ""));
  return tableSection(headline(std::string(kind.label)),
                      kind.name == kDefinite.name ? "A leak's size counts what hangs from it." : "",
                      std::move(rows));
}

// Of one process, without its children.
Draft draftOfLeaks(LeaksReport report, RowLimit& limit) {
  report.children.clear();
  Draft draft(limit, [&](text::Page& page) { text::write(report, page); });
  for (const LeakKindInfo& kind : kLeakKinds) {
    if (Part rows = kindSection(report, kind, limit); rows.section)
      draft.replace(headline(std::string(kind.label)), std::move(rows));
  }
  draft.add(lostStacksSection(report, limit));
  return draft;
}

Part childSection(const LeaksReport& child, RowLimit& limit) {
  Page page = draftOfLeaks(child, limit).finish();
  return section(fmt::format("{}: {}", page.subject, page.headline), "", std::move(page.parts));
}

}  // namespace

// A child has a section only if it has leaks to list, died or was not fully checked.
Page pageOf(const LeaksReport& report, RowLimit& limit) {
  const text::LeakConclusion own = text::conclusionOf(report);
  Page page = draftOfLeaks(report, limit).finish();

  size_t leaking = 0;
  size_t healthy = 0;
  size_t clean = 0;
  for (const LeaksReport& child : report.children) {
    const text::LeakConclusion conclusion = text::conclusionOf(child);
    leaking += conclusion.hasNewLeaks ? 1 : 0;
    const bool listsMore = child.shown ? !child.groups.empty() : child.lost().blocks != 0;
    const bool isHealthy = conclusion.tone == text::Tone::Good && child.complete;
    healthy += isHealthy ? 1 : 0;
    if (isHealthy && !listsMore) {
      ++clean;
    } else {
      page.parts.push_back(childSection(child, limit));
    }
  }

  const size_t children = report.children.size();
  const std::string ofAll =
      fmt::format("of its {} {}", children, children == 1 ? "child" : "children");
  const bool isClean = own.tone == text::Tone::Good;
  if (clean != 0)
    page.parts.push_back(card(Tone::Plain, fmt::format("No leaks in {} of its {} child processes.",
                                                       formatCount(clean), formatCount(children))));
  if (leaking != 0)
    page.headline =
        fmt::format("{}Leaks in {} {}", isClean ? "" : page.headline + ". ", leaking, ofAll);
  page.tone = (own.tone == text::Tone::Bad && report.complete) || leaking != 0 ? Tone::Bad
              : isClean && report.complete && healthy == children              ? Tone::Good
                                                                               : Tone::Plain;
  return page;
}

}  // namespace memwalk::html
