#include <fmt/core.h>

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

}  // namespace

Page pageOf(const WhyReport& report, RowLimit& limit) {
  Draft draft(limit, [&](text::Page& page) {
    text::write(report, page);
    if (report.status) text::writeLimits(report, page);  // which the text of a run leaves out
  });
  const FailureReport* failure = report.decisiveFailure();
  // A failed call's name comes first, and must keep its case.
  if (failure != nullptr && failure->error) draft.page.headline = draft.conclusion;
  if (failure != nullptr && report.status && failure->pid != report.target.pid) {
    draft.page.parts.insert(
        draft.page.parts.begin(),
        paragraph(Tone::Plain,
                  fmt::format("This was a child process of the command, {} (pid {}).",
                              label(report.target.program), report.target.pid.value_or(0))));
  }
  if (report.status && report.failures.size() > (failure != nullptr ? 1U : 0U))
    draft.add(failuresSection(limit.first(report.failures)));
  return std::move(draft).finish();
}

}  // namespace memwalk::html
