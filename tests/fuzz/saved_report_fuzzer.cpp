// JSON reports: shown again, compared by diff, and as the baseline of a leak check.
#include "answers.hpp"
#include "fuzzers.hpp"
#include "questions/diff/diff_question.hpp"
#include "questions/leaks/baseline.hpp"

namespace memwalk::fuzz {
namespace {

void compareWithNothing(const Report& report) {
  for (const std::string& by : totalsGroupingNames()) {
    const std::optional<MemoryTotals> totals = totalsOf(report, by);
    if (!totals) continue;
    MemoryTotals nothing = *totals;
    nothing.groups.clear();
    unlessRefused([&] { checkText(answerDiff(nothing, *totals, by)); });
  }
}

void useAsOwnBaseline(const LeaksReport& baseline) {
  requireComparable(baseline, "report");
  LeaksReport report = baseline;
  compareWithBaseline(report, baseline);
  checkText(report);
}

}  // namespace

void fuzzSavedReport(Bytes input) {
  unlessRefused([&] {
    const Report report = readAnyReport(asText(input), "report");
    checkFormats(report);
    compareWithNothing(report);
    if (const auto* leaks = report.as<LeaksReport>()) useAsOwnBaseline(*leaks);
  });
}

}  // namespace memwalk::fuzz
