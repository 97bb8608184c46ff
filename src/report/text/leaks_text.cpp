#include <fmt/core.h>

#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/stack_text.hpp"
#include "report/text/thread_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualLeakGroups = 10;
constexpr size_t kUsualHanging = 3;
constexpr size_t kUsualLeakFrames = 8;
constexpr LeakKindInfo kSuppressed{"suppressed", "suppressed", "by a rule",
                                   &LeaksReport::suppressed};

// A program that died did not run to its end, so finding no leak in it is no all-clear.
void beginLeaks(const LeaksReport& report, const std::string& verdict, Tone tone, Page& page) {
  if (!report.death) return page.begin(report, verdict, tone);
  page.begin(report, fmt::format("it died of {}; {}", report.death->signal, verdict), Tone::Bad);
  writeDeath(*report.death, page);
}

void writeConclusion(const LeaksReport& report, Page& page) {
  const Tally lost = report.tallyOf(kDefinite) + report.tallyOf(kIndirect);
  if (lost.blocks == 0) {
    const bool anyIsSuppressed = report.tallyOf(kSuppressed).blocks != 0;
    std::string none = anyIsSuppressed ? "no unsuppressed leaks" : "no leaks";
    if (report.death)
      none = anyIsSuppressed ? "nothing unsuppressed was lost by then" : "nothing was lost by then";
    return beginLeaks(report, report.complete ? none : none + " in the part that could be read",
                      Tone::Good, page);
  }
  const std::string verdict = describe(lost) + (report.complete ? " is lost" : " may be lost");
  if (!report.hasBaseline || !report.lists(kDefinite))
    return beginLeaks(report, verdict, Tone::Bad, page);
  Tally fresh;
  for (const LeakGroup& group : report.groups) {
    if (group.kind == kDefinite.name && group.isNew == true)
      fresh += group + group.holds.value_or(Tally());
  }
  if (fresh.blocks == 0 && report.lists(kIndirect)) fresh = report.newOf(kIndirect);
  if (fresh.blocks == 0) return beginLeaks(report, "no new leaks; " + verdict, Tone::Good, page);
  beginLeaks(report, fmt::format("{}, {} of it new", verdict, formatBytes(fresh.bytes)), Tone::Bad,
             page);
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
    // Healthy programs hold blocks by pointers into them, so alone those are no reason for a list.
    if (kind.name == kPossible.name)
      return report_.tallyOf(kDefinite).blocks != 0 || page_.shown(SIZE_MAX, 0) != 0;
    // They are shown under their leaders, unless the report is too old to say which those are.
    if (kind.name == kIndirect.name)
      return !report_.groups.empty() && !report_.groups.front().holds;
    return kind.name == kDefinite.name;
  }

  void write(const LeakKindInfo& kind) {
    table_ = {{{"total"}, {"blocks"}, left("for example"), left(std::string(kind.label))}};
    std::vector<const LeakGroup*> groups;
    for (const LeakGroup& group : report_.groups) {
      if (group.kind == kind.name) groups.push_back(&group);
    }
    std::stable_partition(groups.begin(), groups.end(),
                          [](const LeakGroup* group) { return group->isNew == true; });
    groups.resize(page_.shown(groups.size(), kUsualLeakGroups));
    Tally rest = report_.tallyOf(kind);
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
    if (group.offset) addNote(fmt::format("held at offset {}", *group.offset));
    if (group.contents) addNote(fmt::format("\"{}\"", *group.contents));
    for (const std::string& line : describeStack(group.stack, kUsualLeakFrames, page_, "from "))
      addNote(line);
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

void write(const LeaksReport& report, Page& page) {
  if (!report.definite) {
    beginLeaks(report, "no leak check, as its heap cannot be read", Tone::Strong, page);
    return page.end(report);
  }
  writeConclusion(report, page);
  writeTotals(report, page);
  if (report.teardown) writeTeardown(*report.teardown, page);
  LeakTables(report, page).write();
  explainFixedOffsets(report, page);
  writeRulesUsed(report, page);
  page.end(report);
  writeChildren(report, page);
}

}  // namespace memwalk::text
