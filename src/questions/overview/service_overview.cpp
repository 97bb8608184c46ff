#include "questions/overview/service_overview.hpp"

#include <map>
#include <set>

#include "questions/map/service_map.hpp"
#include "questions/overview/overview_question.hpp"
#include "questions/overview/service_findings.hpp"
#include "questions/overview/service_holders.hpp"
#include "target/live/outline.hpp"
#include "target/service/cgroup_tree.hpp"

namespace memwalk {
namespace {

struct ServiceCharge {
  CgroupMemory memory;
  std::optional<uint64_t> oomKills;
};

// A cgroup that was named is shown whether or not it has a limit. Otherwise it is as for a process.
std::optional<ServiceCharge> readServiceCharge(const ServiceSpec& service,
                                               const ServiceSurvey& survey) {
  std::optional<CgroupPath> path = survey.cgroup();
  if (!path) return std::nullopt;
  std::optional<CgroupMemory> memory;
  if (service.cgroup() != nullptr) memory = readCgroupCharge(*path);
  if (!memory) memory = tightestCgroup(*path);
  if (!memory) return std::nullopt;
  path->group = memory->group == "/" ? "" : memory->group;
  return ServiceCharge{*memory, countOomKills(*path)};
}

void addManaged(const ManagedReport& more, ManagedReport& sum) {
  accumulate(sum.live, more.live);
  accumulate(sum.garbage, more.garbage);
  sum.used += more.used;
  sum.free += more.free;
  accumulate(sum.returned, more.returned);
}

void addCounts(const OverviewReport& overview, OverviewReport& sum) {
  sum.threads += overview.threads;
  accumulate(sum.lost, overview.lost);
  if (overview.managed)
    addManaged(*overview.managed, sum.managed ? *sum.managed : sum.managed.emplace());
  for (const std::string& runtime : overview.runtimes) {
    if (std::ranges::count(sum.runtimes, runtime) == 0) sum.runtimes.push_back(runtime);
  }
}

}  // namespace

OverviewReport answerServiceOverview(const ServiceSpec& service,
                                     const std::optional<AnalysisOptions>& options) {
  ServiceSurvey survey(service);
  // This comes first, as memwalk may be in that cgroup, and its copies would count.
  const std::optional<ServiceCharge> charge = readServiceCharge(service, survey);

  ServiceMap maps(survey);
  ServiceHolders holders;
  std::vector<OverviewReport> overviews;
  OutsideViews outside(survey.members());
  std::map<std::string, uint64_t> alike;
  for (const Member& member : survey.members()) ++alike[member.program];
  std::set<std::string> programs;
  survey.visit([&](const Member& member) {
    MemberView view = options ? MemberView::copiedIfPossible(member, *options) : outside.next();
    // Reading limits looks at every process on the machine, so it is done for the largest of a
    // kind.
    if (programs.insert(member.program).second && !view.analysis)
      addLimits(requireLivingThread(member.pid), view.outline);
    const std::string name = std::to_string(member.pid);
    OverviewReport overview =
        view.analysis
            ? answerOverview(*view.analysis, name, alike[member.program])
            : answerOverviewFromOutside(view.outline, view.map, name, alike[member.program]);
    if (!overview.damage.empty())
      overview.incomplete("Its heap is damaged. For the block to suspect, run: memwalk " + name);
    const RepeatedPages repeated = maps.add(view);
    if (overview.holders) holders.add(*overview.holders, *view.analysis, repeated);
    return ReportHeader(overviews.emplace_back(std::move(overview)));
  });
  if (!charge || service.cgroup() == nullptr) survey.requireAnswer();

  MapReport map = std::move(maps).finish();
  OverviewReport report{static_cast<ReportHeader&&>(map), map.total, std::move(map.owners)};
  report.kernel = std::move(map.kernel);
  report.processes = std::move(map.processes);
  for (const OverviewReport& overview : overviews) addCounts(overview, report);
  if (charge) {
    report.cgroup = splitCgroup(charge->memory, report.total.anonymous.value_or(0));
    report.cgroup->oomKills = charge->oomKills;
  }
  report.holders = std::move(holders).finish();
  addServiceFindings(overviews, report);
  addServiceHeld(overviews, report);
  addServiceSuggestions(overviews, report);
  return report;
}

}  // namespace memwalk
