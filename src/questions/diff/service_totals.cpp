#include "questions/diff/service_totals.hpp"

#include "questions/map/service_map.hpp"

namespace memwalk {
namespace {

void addGroupTotals(const GroupTotals& more, GroupTotals& sums) {
  for (const auto& [key, group] : more) {
    GroupTotal& sum = sums[key];
    sum += group;
    sum.guessed = sum.guessed || group.guessed;
    sum.lost += group.lost;
    accumulate(sum.requested, group.requested);
    accumulate(sum.memory, group.memory);
  }
}

void addBlockTotals(const MemoryTotals& more, MemoryTotals& sum) {
  accumulate(sum.total, more.total);
  accumulate(sum.lost, more.lost);
  addGroupTotals(more.groups, sum.groups);
  if (more.outside)
    addGroupTotals(*more.outside, sum.outside ? *sum.outside : sum.outside.emplace());
}

}  // namespace

MemoryTotals totalsOfService(TotalsQuestion question, ServiceSurvey& survey,
                             const AnalysisOptions& options) {
  ServiceMap maps(survey);
  MemoryTotals sum;
  survey.visit([&](const Member& member) {
    const MemberView view = MemberView::copied(member, options);
    question.by = question.groupingFor(*view.analysis);  // the largest process chooses for all
    if (question.by == kByMapping) {
      maps.add(view);
      return ReportHeader(view.map);
    }
    const MemoryTotals blocks = question.countBlocks(*view.analysis);
    survey.noteInherited(view.target(), maps.add(view));
    addBlockTotals(blocks, sum);
    return ReportHeader(blocks);
  });
  survey.requireAnswer();
  static_cast<ReportHeader&>(sum) = survey.header();
  return question.withMap(std::move(sum), std::move(maps).finish());
}

}  // namespace memwalk
