#include "explore/look.hpp"

#include "analysis/report_header.hpp"
#include "base/progress.hpp"
#include "questions/diff/diff_question.hpp"
#include "questions/overview/overview_question.hpp"
#include "report/report.hpp"

namespace memwalk::explore {

Look::Look(std::shared_ptr<const Analysis> analysis, std::string name)
    : analysis_(std::move(analysis)),
      name_(std::move(name)),
      header_(headerFor(analysis_->target(), {})) {}

const OverviewReport& Look::overview() {
  if (!overview_) {
    Report report = answerOverview(*analysis_, name_);
    report.type().hideArguments(report);
    overview_ = std::move(*report.as<OverviewReport>());
  }
  return *overview_;
}

const HeldBytes& Look::heldBytes(const std::stop_token& stop) {
  if (!heldBytes_) {
    const HeapGraph& graph = analysis_->graph();
    Progress::begin("summing what each block holds");
    heldBytes_.emplace(graph, analysis_->heap().index, stop);
  }
  return *heldBytes_;
}

const ReferrerIndex& Look::referrers(const std::stop_token& stop) {
  if (!referrers_) {
    const HeapGraph& graph = analysis_->graph();
    Progress::begin("finding what points at each block");
    referrers_.emplace(graph, stop);
  }
  return *referrers_;
}

void Look::compareWith(const Look& earlier, const std::stop_token& stop) {
  const bool hasHeaps = !earlier.analysis().isHeapUnknown() && !analysis_->isHeapUnknown();
  MemoryTotals before =
      TotalsQuestion{.by = hasHeaps ? "" : std::string(kByMapping)}.answer(earlier.analysis());
  throwIfStopped(stop);
  const TotalsQuestion question{.by = before.by};
  growth_ = {answerDiff(std::move(before), question.answer(*analysis_), question.by),
             takenAt_ - earlier.takenAt_};
}

}  // namespace memwalk::explore
