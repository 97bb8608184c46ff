#include "questions/overview/overview_question.hpp"

#include <algorithm>

#include "analysis/limit_list.hpp"
#include "questions/leaks/leaks_question.hpp"
#include "questions/map/map_question.hpp"
#include "questions/overview/findings.hpp"
#include "questions/overview/holders.hpp"
#include "questions/overview/managed.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

OverviewReport summarise(MapReport map, const Target& target, uint64_t threads) {
  OverviewReport report{static_cast<ReportHeader&&>(map), map.total, std::move(map.owners),
                        threads};
  report.kernel = std::move(map.kernel);
  report.forkedFrom = map.forkedFrom;
  report.limits = listLimits(target);
  if (target.cgroup) report.cgroup = splitCgroup(*target.cgroup, target.regions);
  return report;
}

}  // namespace

OverviewReport answerOverview(const Analysis& analysis, const std::string& name, uint64_t alike) {
  OverviewReport report =
      summarise(answerMap(analysis), analysis.target(), analysis.target().threads.size());
  const LeaksReport leaks = answerLeaks(analysis);
  if (leaks.definite && leaks.indirect) report.lost = leaks.lost();
  for (const Runtime runtime : analysis.heap().runtimes)
    report.runtimes.emplace_back(nameOf(runtime));
  report.merge(leaks);
  report.death = leaks.death;
  report.damage = leaks.damage;
  addHolders(analysis, report);
  report.managed = splitManaged(analysis, report, leaks.garbage.has_value());
  report.merge(analysis.modelCaveats());
  report.alike = alike;
  report.findings = findFindings({report, analysis.target(), &analysis}, name);
  adviseOnHolder(report, analysis.target(), name);
  report.suggestions = findSuggestions({report, analysis.target(), &analysis}, name);
  return report;
}

OverviewReport answerOverviewFromOutside(const Target& outline, const std::string& name) {
  return answerOverviewFromOutside(outline, answerMapFromOutside(outline), name, 1);
}

OverviewReport answerOverviewFromOutside(const Target& outline, MapReport map,
                                         const std::string& name, uint64_t alike) {
  OverviewReport report = summarise(
      std::move(map), outline, ProcFields::statusOf(outline.pid).number("Threads").value_or(0));
  report.pauseNanoseconds = report.pauseNanoseconds.value_or(0);
  report.alike = alike;
  report.findings = findFindings({report, outline}, name);
  return report;
}

CgroupReport splitCgroup(const CgroupMemory& group, const std::vector<Region>& regions) {
  uint64_t own = 0;
  for (const Region& region : regions) {
    // A page that is shared with a forked relative is charged once.
    if (region.use) own += std::min(region.use->anonymous, region.use->proportional);
  }
  return splitCgroup(group, own);
}

CgroupReport splitCgroup(const CgroupMemory& group, uint64_t own) {
  CgroupReport report{.group = group.group, .used = group.used, .unknown = group.used};
  if (group.limit != Gauge::kUnlimited) report.limit = group.limit;
  // The kernel updates these lazily, so they may not quite fit in its total.
  const auto take = [&](uint64_t bytes) {
    bytes = std::min(bytes, report.unknown);
    report.unknown -= bytes;
    return bytes;
  };
  report.process = take(std::min(own, group.anonymous));
  report.otherMembers = take(group.anonymous - report.process);
  report.tmpfs = take(group.tmpfs);
  report.kernel = take(group.kernel);
  report.pageCache = take(group.pageCache);
  return report;
}

}  // namespace memwalk
