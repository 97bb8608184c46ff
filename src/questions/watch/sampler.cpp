#include "questions/watch/sampler.hpp"

#include "analysis/limit_list.hpp"
#include "questions/diff/service_totals.hpp"
#include "questions/heap/heap_question.hpp"
#include "target/live/outline.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/read_limits.hpp"

namespace memwalk {
namespace {

double inSeconds(std::chrono::duration<double> duration) { return duration.count(); }

std::vector<LimitReport> currentLimits(pid_t pid) {
  Target outline = outlineProcess(pid, Detail::Maps);
  addLimits(requireLivingThread(pid), outline);
  return listLimits(outline);
}

// How much of the stack is in use shows only in smaps, which the pause has read anyway.
void takeStackLimit(const Target& target, std::vector<LimitReport>& limits) {
  for (const LimitReport& exact : listLimits(target)) {
    if (exact.limit != nameOf(Cause::RlimitStack)) continue;
    std::ranges::replace(limits, exact.limit, exact, &LimitReport::limit);
  }
}

// A limit of one process says nothing of when the sum will reach it.
std::vector<LimitReport> commonLimits(const ServiceSurvey& survey) {
  Limits machine;
  readMachineLimits("/proc", false, machine);
  std::vector<LimitReport> limits = {describeLimit(Cause::OomKill, machine.ram),
                                     describeLimit(Cause::CommitLimit, machine.commit)};
  if (const std::optional<CgroupPath> group = survey.cgroup()) {
    limits.push_back(describeLimit(Cause::CgroupHigh, tightestHighLimit(*group)));
    if (const std::optional<CgroupMemory> memory = tightestCgroup(*group))
      limits.push_back(describeLimit(Cause::Cgroup, gaugeOf(*memory)));
  }
  return limits;
}

}  // namespace

std::chrono::nanoseconds SamplingSchedule::intervalAfter(std::chrono::nanoseconds pause) const {
  return std::max(interval, std::chrono::ceil<std::chrono::nanoseconds>(pause / pauseBudget));
}

Sampler::Sampler(TargetSpec spec, std::string by, AnalysisOptions options,
                 SamplingSchedule schedule)
    : spec_(std::move(spec)),
      question_{.by = std::move(by), .findsLost = true},
      options_(std::move(options)),
      schedule_(schedule),
      interval_(schedule.interval) {
  question_.stateNeeds(options_);
}

bool Sampler::isProcessAlive() const {
  const auto* service = std::get_if<ServiceSpec>(&spec_);
  if (service == nullptr) return livingThread(std::get<ProcessSpec>(spec_).pid).has_value();
  // A search reads all of /proc, and this is asked ten times a second.
  const auto isAlive = [](uint64_t pid) {
    return livingThread(static_cast<pid_t>(pid)).has_value();
  };
  return std::ranges::any_of(pids_, isAlive) || !findMembers(service->selectors).running.empty();
}

void Sampler::addProfiles() {
  withProfiles_ = true;
  HeapQuestion{.by = ""}.stateNeeds(options_);
}

void Sampler::charge(std::chrono::nanoseconds pause) {
  interval_ = schedule_.intervalAfter(pause);
  paused_ += pause;
}

std::shared_ptr<const Analysis> Sampler::capture() {
  try {
    std::optional<int> noStatus;
    std::shared_ptr<const Analysis> analysis = examine(spec_, options_, noStatus);
    charge(analysis->target().pause.value_or(std::chrono::nanoseconds()));
    return analysis;
  } catch (const PauseTooLong& refusal) {
    charge(refusal.paused());
    throw;
  } catch (...) {
    // The process may have been paused for all of the attempt.
    interval_ = schedule_.intervalAfter(Clock::now() - lastStart_);
    throw;
  }
}

void Sampler::addTrends(const MemoryTotals& totals, const std::vector<LimitReport>& limits,
                        WatchReport& report) {
  if (totals.total) {
    const bool knowsLost = totals.lost.has_value();
    const GroupTotal total{*totals.total, false, totals.lost.value_or(Tally()), {}, totals.memory};
    report.total =
        trackers_.total.record(report.elapsed, {{"total", total}}, knowsLost, limits).front();
    report.groups = trackers_.groups.record(report.elapsed, totals.groups, knowsLost, limits);
  }
  if (totals.outside) {
    report.outside = trackers_.outside.record(report.elapsed, *totals.outside, false, limits);
    std::erase_if(report.outside, [&](const GroupTrend& trend) {
      return totals.outside->at(trend.key).isAlsoInGroups ? trend.measure != Measure::Resident
                                                          : !trend.grows();
    });
  }
}

Sampler::Look Sampler::lookAtProcess(pid_t pid) {
  Look look{.limits = currentLimits(pid)};  // before our copy counts against them
  const std::shared_ptr<const Analysis> analysis = capture();
  takeStackLimit(analysis->target(), look.limits);
  look.totals = question_.answer(*analysis);
  if (withProfiles_) look.profile = HeapQuestion{.by = ""}.answer(analysis);
  // After an exec, the earlier samples are of another program.
  if (std::exchange(program_, look.totals.target.program) != look.totals.target.program)
    trackers_ = {};
  return look;
}

// Each process is paused once in a sample, so the budget goes by the longest pause.
Sampler::Look Sampler::lookAtService(const ServiceSpec& service) {
  ServiceSurvey survey(service);
  Look look{.limits = commonLimits(survey)};
  try {
    look.totals = totalsOfService(question_, survey, options_);
  } catch (const Error&) {
    charge(survey.longestPause());
    throw;
  }
  charge(survey.longestPause());
  return look;
}

void Sampler::addTurnover(WatchReport& report) {
  if (!report.target.pids) return;
  const std::vector<uint64_t>& now = *report.target.pids;
  const std::vector<uint64_t> before = std::exchange(pids_, now);
  if (report.sample == 1) return;
  std::ranges::set_difference(now, before, std::back_inserter(report.joined.emplace()));
  std::ranges::set_difference(before, now, std::back_inserter(report.left.emplace()));
}

WatchSample Sampler::take() {
  lastStart_ = Clock::now();
  if (samples_ == 0) firstStart_ = lastStart_;
  const double now = inSeconds(std::chrono::system_clock::now().time_since_epoch());
  const auto* service = std::get_if<ServiceSpec>(&spec_);
  auto [totals, limits, profile] = service != nullptr
                                       ? lookAtService(*service)
                                       : lookAtProcess(std::get<ProcessSpec>(spec_).pid);
  question_.by = totals.by;

  WatchReport report{totals, now, inSeconds(lastStart_ - firstStart_), ++samples_};
  report.interval = inSeconds(interval_);
  report.stretched = interval_ > schedule_.interval;
  report.by = question_.by;
  for (const OwnerReport& owner : totals.owners) accumulate(report.resident, owner.resident);
  addTrends(totals, limits, report);
  addTurnover(report);
  return {std::move(report), std::move(totals.owners), std::move(limits), std::move(profile)};
}

}  // namespace memwalk
