#include "inspect/growth/sampler.hpp"

#include "inspect/heap_question.hpp"
#include "inspect/why/limit_list.hpp"
#include "target/live/outline.hpp"
#include "target/live/proc_fs.hpp"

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

}  // namespace

std::chrono::nanoseconds Pace::intervalAfter(std::chrono::nanoseconds pause) const {
  return std::max(interval, std::chrono::ceil<std::chrono::nanoseconds>(pause / pauseBudget));
}

Sampler::Sampler(pid_t pid, std::string by, SubjectOptions options, Pace pace)
    : pid_(pid),
      question_{.by = std::move(by), .findsLost = true},
      options_(std::move(options)),
      pace_(pace),
      interval_(pace.interval) {
  question_.stateNeeds(options_);
}

bool Sampler::isProcessAlive() const { return livingThread(pid_).has_value(); }

void Sampler::addProfiles() {
  withProfiles_ = true;
  HeapQuestion{.by = ""}.stateNeeds(options_);
}

void Sampler::charge(std::chrono::nanoseconds pause) {
  interval_ = pace_.intervalAfter(pause);
  paused_ += pause;
}

std::shared_ptr<const Subject> Sampler::capture() {
  try {
    std::optional<int> noStatus;
    std::shared_ptr<const Subject> subject = examine(ProcessSpec{pid_}, options_, noStatus);
    charge(subject->target.pause.value_or(std::chrono::nanoseconds()));
    return subject;
  } catch (const PauseTooLong& refusal) {
    charge(refusal.paused());
    throw;
  } catch (...) {
    // The process may have been paused for all of the attempt.
    interval_ = pace_.intervalAfter(Clock::now() - lastStart_);
    throw;
  }
}

void Sampler::addTrends(const Census& census, const std::vector<LimitReport>& limits,
                        WatchReport& report) {
  // After an exec, the past says nothing.
  if (std::exchange(program_, census.target.program) != census.target.program) books_ = {};
  if (census.total) {
    const bool knowsLost = census.lost.has_value();
    const CensusEntry total{*census.total, false, census.lost.value_or(Tally()), {}, census.memory};
    report.total =
        books_.total.record(report.elapsed, {{"total", total}}, knowsLost, limits).front();
    report.groups = books_.groups.record(report.elapsed, census.groups, knowsLost, limits);
  }
  if (census.outside) {
    report.outside = books_.outside.record(report.elapsed, *census.outside, false, limits);
    std::erase_if(report.outside, [&](const GroupTrend& trend) {
      return census.outside->at(trend.key).isAlsoInGroups ? trend.measure != measure::kResident
                                                          : !trend.grows();
    });
  }
}

WatchSample Sampler::take() {
  lastStart_ = Clock::now();
  if (samples_ == 0) firstStart_ = lastStart_;
  const double now = inSeconds(std::chrono::system_clock::now().time_since_epoch());
  std::vector<LimitReport> limits = currentLimits(pid_);  // before our copy counts against them
  const std::shared_ptr<const Subject> subject = capture();
  takeStackLimit(subject->target, limits);
  Census census = question_.answer(*subject);
  question_.by = census.by;
  std::optional<HeapReport> profile;
  if (withProfiles_) profile = HeapQuestion{.by = ""}.answer(subject);

  WatchReport report{census, now, inSeconds(lastStart_ - firstStart_), ++samples_};
  report.interval = inSeconds(interval_);
  report.stretched = interval_ > pace_.interval;
  report.by = question_.by;
  for (const OwnerReport& owner : census.owners) accumulate(report.resident, owner.resident);
  addTrends(census, limits, report);
  return {std::move(report), std::move(census.owners), std::move(limits), std::move(profile)};
}

}  // namespace memwalk
