#include "questions/leaks/leaks_text.hpp"

#include <fmt/core.h>

#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/crash_text.hpp"
#include "report/text/process_text.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualLeakGroups = 10;
constexpr size_t kUsualHanging = 3;
constexpr size_t kUsualLeakFrames = 8;
LeakConclusion concludeOfBlocks(const LeaksReport& report) {
  if (!report.definite) return {"no leak check, as its heap cannot be read", Tone::Strong};
  const Tally lost = report.lost();
  if (lost.blocks == 0) {
    const bool anyIsSuppressed = report.tallyOf(kSuppressed).blocks != 0;
    std::string none = anyIsSuppressed ? "no unsuppressed leaks" : "no leaks";
    if (report.death)
      none = anyIsSuppressed ? "nothing unsuppressed was lost by then" : "nothing was lost by then";
    return {report.complete ? none : none + " in the part that could be read", Tone::Good};
  }
  const std::string verdict = describe(lost) + (report.complete ? " is lost" : " may be lost");
  if (!report.hasBaseline || !report.lists(kDefinite)) return {verdict, Tone::Bad, true};

  Tally fresh;
  for (const LeakGroup& group : report.groups) {
    if (group.kind == kDefinite.name && group.isNew == true)
      fresh += group + group.holds.value_or(Tally());
  }
  if (fresh.blocks == 0 && report.lists(kIndirect)) fresh = report.newOf(kIndirect);
  if (fresh.blocks == 0) return {"no new leaks; " + verdict, Tone::Good};
  return {fmt::format("{}, {} of it new", verdict, formatBytes(fresh.bytes)), Tone::Bad, true};
}

void writeTotals(const LeaksReport& report, Page& page) {
  Table table{{left(""), {""}, {""}, left(""), left("")}};
  const auto addRow = [&](const LeakKindInfo& kind) {
    const Tally tally = report.tallyOf(kind);
    if (tally.blocks == 0 && kind.name != kReachable.name) return;
    table.rows.push_back({std::string(kind.label), formatBytes(tally.bytes),
                          formatCount(tally.blocks), tally.blocks == 1 ? "block" : "blocks",
                          std::string(kind.meaning)});
  };
  for (const LeakKindInfo& kind : kLeakKinds) addRow(kind);
  addRow(kSuppressed);
  page.table(table);
}

// In full, to compare with Valgrind's and LeakSanitizer's figures.
void writeRequested(const LeaksReport& report, Page& page) {
  std::vector<std::string> parts;
  for (const LeakKindInfo& kind : {kDefinite, kIndirect, kPossible}) {
    if (const Tally tally = report.requestedOf(kind); report.requested && tally.blocks != 0)
      parts.push_back(fmt::format("{} {}", counted(tally.bytes, "byte"), kind.label));
  }
  if (!parts.empty()) page.paragraph(fmt::format("As requested: {}.", listed(parts)));
}

Tally runtimeBlocksOf(const LeaksReport& report) {
  Tally total;
  for (const LeakGroup& group : report.groups) {
    if (group.isOfRuntime) total += group;
  }
  return total;
}

void writeTeardown(const TeardownReport& teardown, Page& page) {
  const std::string outcome = !teardown.finished ? "began, but the command ended inside one"
                              : teardown.freed   ? "freed " + describe(*teardown.freed)
                                                 : "ran, but what they freed could not be measured";
  page.paragraph(
      fmt::format("Teardown hooks {}; {} remains.", outcome,
                  teardown.remaining.blocks == 0 ? "nothing" : describe(teardown.remaining)),
      teardown.finished ? Tone::Plain : Tone::Warning);
}

// The groups of each kind, as a table.
class LeakTables {
 public:
  LeakTables(const LeaksReport& report, Page& page) : report_(report), page_(page) {}

  void write() {
    for (const LeakKindInfo& kind : kLeakKinds) {
      if (isWorthListing(kind)) write(kind);
    }
    if (hasGuesses_) page_.explainGuesses();
  }

 private:
  bool isWorthListing(const LeakKindInfo& kind) const {
    if (report_.shown) return report_.lists(kind);
    // Healthy programs hold blocks by interior pointers, so these are listed only beside definite
    // leaks, or with --top.
    if (kind.name == kPossible.name)
      return report_.tallyOf(kDefinite).blocks != 0 || page_.shown(SIZE_MAX, 0) != 0;
    // These are shown under the definitely lost blocks that hold them, unless the report is too old
    // to say which those are.
    if (kind.name == kIndirect.name)
      return !report_.groups.empty() && !report_.groups.front().holds;
    return kind.name == kDefinite.name;
  }

  void write(const LeakKindInfo& kind) {
    table_ = {{{"total"}, {"blocks"}, left("for example"), left(std::string(kind.label))}};
    std::vector<const LeakGroup*> groups;
    for (const LeakGroup& group : report_.groups) {
      if (group.kind == kind.name && !group.isOfRuntime) groups.push_back(&group);
    }
    std::stable_partition(groups.begin(), groups.end(),
                          [](const LeakGroup* group) { return group->isNew == true; });
    groups.resize(page_.shown(groups.size(), kUsualLeakGroups));
    Tally rest = report_.tallyOf(kind);
    if (kind.name == kReachable.name) rest = rest - runtimeBlocksOf(report_);
    for (const LeakGroup* group : groups) {
      addGroup(*group);
      rest = rest - *group;
    }
    if (rest.blocks != 0) addRow(rest, "", "others");
    page_.table(table_);
  }

  void addGroup(const LeakGroup& group) {
    const std::string name =
        group.type ? label(*group.type, group.guessed) : formatCount(group.blockBytes) + " B each";
    addRow(group, hex(group.example), (group.isNew == true ? "NEW: " : "") + name);
    if (group.pool) addNote("in pool " + *group.pool);
    if (group.requested && group.requested != group.bytes)
      addNote(counted(*group.requested, "byte") + " requested");
    if (group.pid) addNote(describeProcessesOf(group));
    if (group.offset) addNote(fmt::format("held at offset {}", *group.offset));
    if (group.contents) addNote(fmt::format("\"{}\"", *group.contents));
    for (const std::string& line :
         describeStack(group.stack.frames(), kUsualLeakFrames, page_, "from "))
      addNote(line);
    if (group.samples) {
      addNote(fmt::format("(the stack of {} of {})", formatCount(group.stackSamples.value_or(0)),
                          counted(*group.samples, "sampled block")));
    }
    Tally rest = group.holds.value_or(Tally());
    for (const Group& part :
         std::span(group.hanging).first(page_.shown(group.hanging.size(), kUsualHanging))) {
      addRow(part, "", "+ " + label(part.key, part.guessed));
      rest = rest - part;
    }
    if (rest.blocks != 0) addRow(rest, "", "+ others");
  }

  std::string label(const std::string& type, bool guessed) {
    hasGuesses_ = hasGuesses_ || guessed;
    return labelled(type, guessed);
  }
  void addRow(Tally tally, const std::string& example, const std::string& text) {
    table_.rows.push_back({formatBytes(tally.bytes), formatCount(tally.blocks), example, text});
  }
  void addNote(const std::string& text) { table_.rows.push_back({"", "", "", "  " + text}); }

  const LeaksReport& report_;
  Page& page_;
  Table table_;
  bool hasGuesses_ = false;
};

void explainFixedOffsets(const LeaksReport& report, Page& page) {
  Tally regular;
  for (const LeakGroup& group : report.groups) {
    if (group.offset && group.blocks > 1) regular += group;
  }
  if (regular.blocks == 0) return;
  page.paragraph(fmt::format(
      "Of the possibly lost, {} is in groups that are each held at one fixed offset, as embedded "
      "nodes and strings with headers are. That is seldom a leak.",
      describe(regular)));
}

void writeRulesUsed(const LeaksReport& report, Page& page) {
  Table table{{{"total"}, {"blocks"}, left("suppressed by"), left("")}};
  for (const SuppressionUse& use : report.suppressions) {
    if (use.blocks == 0) continue;
    table.rows.push_back({formatBytes(use.bytes), formatCount(use.blocks),
                          fmt::format("{}:{}", baseName(use.file), use.line), use.rule});
  }
  page.table(table);
  if (const size_t unused = report.suppressions.size() - table.rows.size(); unused != 0)
    page.paragraph(counted(unused, "suppression") + " matched nothing.", Tone::Quiet);
}

void writeChildren(const LeaksReport& report, Page& page) {
  size_t clean = 0;
  for (const LeaksReport& child : report.children) {
    const bool hasErrors = std::ranges::any_of(child.groups, [&](const LeakGroup& group) {
      return child.shown || group.kind == kDefinite.name;
    });
    const bool hasUnlisted = !child.lists(kDefinite) && child.tallyOf(kDefinite).blocks != 0;
    if (child.complete && !hasErrors && !hasUnlisted && !child.death) {
      ++clean;
    } else {
      write(child, page);
    }
  }
  if (clean != 0) {
    page.paragraph(fmt::format("No leaks in {} of its {} child processes.", formatCount(clean),
                               formatCount(report.children.size())));
  }
}

}  // namespace

std::string describeProcessesOf(const LeakGroup& group) {
  const uint64_t others = std::max<uint64_t>(group.processes.value_or(1), 1) - 1;
  return fmt::format("in pid {}{}", group.pid.value_or(0),
                     others == 0 ? "" : ", and " + countProcesses(others, "more"));
}

LeakConclusion conclusionOf(const LeaksReport& report) {
  LeakConclusion ofBlocks = concludeOfBlocks(report);
  if (!report.death) return ofBlocks;
  // A program that died did not run to its end, so finding no leak in it proves little.
  return {fmt::format("it died of {}; {}", report.death->signal, ofBlocks.text), Tone::Bad,
          ofBlocks.hasNewLeaks};
}

void write(const LeaksReport& report, Page& page) {
  const LeakConclusion conclusion = conclusionOf(report);
  page.title(report, conclusion.text, report.complete ? conclusion.tone : Tone::Strong);
  writeCrash(report.death, report.damage, page);
  page.sayIfIncomplete(report);
  if (!report.definite) return page.end(report);
  writeTotals(report, page);
  writeRequested(report, page);
  if (report.teardown) writeTeardown(*report.teardown, page);
  LeakTables(report, page).write();
  for (const std::string& note : report.notes.value_or(std::vector<std::string>()))
    page.paragraph(note);
  if (const Tally own = runtimeBlocksOf(report); own.blocks != 0) {
    page.paragraph(fmt::format("Of the kept, {} is the C and C++ libraries' own. That is not "
                               "listed, and fails no check.",
                               describe(own)),
                   Tone::Quiet);
  }
  explainFixedOffsets(report, page);
  writeRulesUsed(report, page);
  page.end(report);
  writeChildren(report, page);
}

}  // namespace memwalk::text
