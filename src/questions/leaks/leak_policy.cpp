#include "questions/leaks/leak_policy.hpp"

#include "questions/leaks/baseline.hpp"

namespace memwalk {
namespace {

LeakKinds failingKinds(const LeakPolicy& policy) {
  return policy.failOn.value_or(LeakKinds{LeakKind::Definite});
}

// Unset if the user chose no kinds.
std::optional<LeakKinds> shownKinds(const LeakPolicy& policy) {
  if (!policy.show && !policy.failOn) return std::nullopt;
  LeakKinds shown = policy.show.value_or(LeakKinds{LeakKind::Definite, LeakKind::Possible});
  // The kinds that fail a gate are shown too, unless the user asked to be shown none.
  if (policy.isGate() && !shown.empty()) shown.merge(failingKinds(policy));
  return shown;
}

void markNewGroups(LeaksReport& report, const LeaksReport& baseline) {
  compareWithBaseline(report, baseline);
  for (LeaksReport& child : report.children) markNewGroups(child, baseline);
}

void keepOnlyKinds(LeaksReport& report, const LeakKinds& kinds) {
  std::vector<std::string>& shown = report.shown.emplace();
  for (const LeakKind kind : kinds) shown.emplace_back(nameOf(kind));
  std::erase_if(report.groups,
                [&](const LeakGroup& group) { return std::ranges::count(shown, group.kind) == 0; });
  for (LeaksReport& child : report.children) keepOnlyKinds(child, kinds);
}

GateResult judgeLeaks(const LeaksReport& report, const LeakKinds& failing, bool withChildren) {
  const auto anyProcess = [&](auto test) {
    return test(report) || (withChildren && std::ranges::any_of(report.children, test));
  };
  const auto fails = [&](const LeaksReport& process) {
    return std::ranges::any_of(
        failing, [&](LeakKind kind) { return process.newOf(infoOf(kind)).blocks != 0; });
  };
  if (anyProcess(fails)) return GateResult::Fail;
  return anyProcess([](const LeaksReport& process) { return !process.complete; })
             ? GateResult::Unchecked
             : GateResult::Pass;
}

}  // namespace

std::optional<LeakKinds> LeakPolicy::neededKinds() const {
  std::optional<LeakKinds> kinds = shownKinds(*this);
  // Only a listed group can be matched with one in the baseline, or known as the runtime's own.
  if (kinds && (baseline || failingKinds(*this).contains(LeakKind::Reachable)))
    kinds->merge(failingKinds(*this));
  return kinds;
}

LeakVerdict LeakPolicy::apply(LeaksReport& report) const {
  if (baseline) markNewGroups(report, *baseline);
  const LeakKinds failing = failingKinds(*this);
  const LeakVerdict verdict{
      .gate = judgeLeaks(report, failing, children == ChildPolicy::Fail),
      .isAllClear = !report.death && judgeLeaks(report, failing, true) == GateResult::Pass};
  if (const std::optional<LeakKinds> shown = shownKinds(*this)) keepOnlyKinds(report, *shown);
  return verdict;
}

ChildChecks::ChildChecks(ChildPolicy policy, const LeaksQuestion& question,
                         AnalysisOptions& options)
    : policy_(policy) {
  if (policy == ChildPolicy::Ignore) return;
  options.onChildMissed = [this](const std::string& why) { missed_.push_back(why); };
  if (policy == ChildPolicy::Mention) return;
  options.onChild = [this, &question](const Analysis& child) {
    reports_.push_back(question.answer(child));
  };
}

LeaksReport ChildChecks::addTo(LeaksReport report) {
  report.children = std::move(reports_);
  for (const std::string& why : missed_) report.warn(why);
  if (policy_ == ChildPolicy::Fail && !missed_.empty()) report.complete = false;
  return report;
}

}  // namespace memwalk
