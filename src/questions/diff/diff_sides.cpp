#include "questions/diff/diff_sides.hpp"

#include "base/error.hpp"
#include "questions/diff/diff_question.hpp"
#include "questions/diff/service_totals.hpp"
#include "questions/heap/heap_report.hpp"
#include "questions/leaks/service_leaks.hpp"

namespace memwalk {
namespace {

// A saved map or leak report has only one grouping, so the user need not name it. Empty if the
// choice depends on whether the targets have stacks.
std::string usualGrouping(const DiffSide& before, const DiffSide& after) {
  for (const DiffSide* side : {&before, &after}) {
    if (side->savedAs<MapReport>() != nullptr) return std::string(kByMapping);
    if (const auto* leaks = side->savedAs<LeaksReport>()) return leaks->by;
    if (const auto* heap = side->savedAs<HeapReport>();
        heap != nullptr && (heap->by == "stack" || heap->by == "holder"))
      return heap->by;
  }
  return before.saved || after.saved ? "type" : "";
}

// Unset if that side is not a saved report.
std::optional<MemoryTotals> totalsOfSaved(const DiffSide& side, const std::string& by,
                                          bool lostOnly) {
  if (!side.saved) return std::nullopt;
  const std::string_view command = side.saved->type().command;
  if (lostOnly && side.savedAs<LeaksReport>() == nullptr) {
    throw Error(
        "{} is a saved {} report, and the other has only leaks. Make one like it with: memwalk "
        "leaks TARGET -o FILE.json",
        side.name, command);
  }
  if (std::optional<MemoryTotals> totals = totalsOf(*side.saved, by)) {
    totals->pauseNanoseconds.reset();
    return totals;
  }
  const auto* heap = side.savedAs<HeapReport>();
  throw Error("{} is a saved {} report with no groups by {}. {} one with: memwalk {} -o FILE.json",
              side.name, command, by,
              heap != nullptr ? fmt::format("Compare --by {}, or make", heap->by) : "Make",
              by == kByMapping ? "map TARGET" : "heap TARGET --by " + by);
}

// The copy of the target's memory is released before this returns.
MemoryTotals totalsOfTarget(const DiffSide& side, AnalysisOptions options, const std::string& by,
                            bool lostOnly) {
  const TotalsQuestion question{.by = by};
  if (!lostOnly) question.stateNeeds(options);
  const auto* service = std::get_if<ServiceSpec>(&side.spec);
  std::optional<int> noStatus;
  if (!lostOnly) {
    if (service == nullptr) return question.answer(*examine(side.spec, options, noStatus));
    ServiceSurvey survey(*service);
    return totalsOfService(question, survey, options);
  }

  const LeaksQuestion check{.byType = by == "type"};
  const LeaksReport leaks = service != nullptr
                                ? answerServiceLeaks(check, *service, options)
                                : check.answer(*examine(side.spec, options, noStatus));
  if (std::optional<MemoryTotals> totals = totalsOf(leaks, by)) return std::move(*totals);
  throw Error("the leaks of {} cannot be grouped by {}. Save both sides with memwalk leaks.",
              side.name, by);
}

}  // namespace

DiffReport compareSides(const DiffSide& before, const DiffSide& after, std::string by,
                        const AnalysisOptions& options) {
  if (by.empty()) by = usualGrouping(before, after);
  const bool lostOnly =
      before.savedAs<LeaksReport>() != nullptr || after.savedAs<LeaksReport>() != nullptr;

  // The saved sides come first, so that no process is paused for a comparison that cannot be made.
  std::optional<MemoryTotals> earlier = totalsOfSaved(before, by, lostOnly);
  std::optional<MemoryTotals> later = totalsOfSaved(after, by, lostOnly);
  if (!earlier) earlier = totalsOfTarget(before, options, by, lostOnly);
  if (!later) {
    const bool followsEarlier = by.empty() && earlier->by != "stack";
    later = totalsOfTarget(after, options, followsEarlier ? earlier->by : by, lostOnly);
  }
  if (by.empty()) {
    // Stacks can be compared only if both sides have them.
    by = later->by;
    if (earlier->by != by) earlier = totalsOfTarget(before, options, by, lostOnly);
  }

  DiffReport report = answerDiff(std::move(*earlier), std::move(*later), by);
  report.lostOnly = lostOnly;
  return report;
}

}  // namespace memwalk
