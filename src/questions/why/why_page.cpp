#include <fmt/core.h>

#include <algorithm>

#include "questions/why/why_text.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {
namespace {

// Unlike the text's table, it has each failure's stack.
Part failuresSection(std::span<const FailureReport> failures) {
  Table rows{{{"call"},
              {"cause", CellKind::Word},
              {"in"},
              {"role", CellKind::Word},
              {"times", CellKind::Count}}};
  for (const FailureReport& failure : failures) {
    rows.rows.push_back({withStack(text::describeCall(failure), failure.stack),
                         {failure.cause},
                         {fmt::format("{} (pid {})", label(failure.program), failure.pid)},
                         {enumName(failure.role)},
                         number(failure.count)});
  }
  return tableSection("Every failure", "The oldest first.", std::move(rows));
}

// How it ended and what to change go before the tables and the stack.
void leadWithOutcome(const WhyReport& report, const FailureReport& failure,
                     std::vector<Part>& parts) {
  std::stable_partition(parts.begin(), parts.end(), [](const Part& part) { return !part.section; });
  if (failure.pid == report.target.pid) return;
  const auto afterOutcome = std::ranges::find_if(parts, [](const Part& part) {
    return part.section || (part.card && !part.card->commands.empty());
  });
  parts.insert(afterOutcome,
               paragraph(Tone::Plain,
                         fmt::format("It was a child process of the command, {} (pid {}).",
                                     label(report.target.program), report.target.pid.value_or(0))));
}

}  // namespace

Page pageOf(const WhyReport& report, RowLimit& limit) {
  Draft draft(limit, [&](text::Page& page) { text::write(report, page); });
  const FailureReport* failure = report.decisiveFailure();
  // A failed call's name comes first, and must keep its case.
  if (failure != nullptr && failure->error) draft.page.headline = draft.conclusion;
  if (failure != nullptr && report.status) leadWithOutcome(report, *failure, draft.page.parts);
  if (report.status)  // the text of a run leaves them out
    draft.add(Draft(limit, [&](text::Page& page) { text::writeLimits(report, page); }));
  if (report.status && report.failures.size() > (failure != nullptr ? 1U : 0U))
    draft.add(failuresSection(limit.first(report.failures)));
  return std::move(draft).finish();
}

}  // namespace memwalk::html
