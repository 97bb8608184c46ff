#include "questions/why/failure_log.hpp"

#include <algorithm>
#include <array>
#include <csignal>

namespace memwalk {

namespace {

enum class End { Unrelated, BadStatus, Crash };

// A process that somebody told to stop did not die of its failure.
End endOf(const Failure& failure) {
  if (failure.diagnosis.cause == Cause::OomKill) return End::Crash;
  const int status = failure.status.value_or(0);
  const auto isOneOf = [&](std::initializer_list<int> signals) {
    return std::count(signals.begin(), signals.end(), status - 128) != 0;
  };
  if (status == 0 || isOneOf({SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGPIPE, SIGTERM}))
    return End::Unrelated;
  return isOneOf({SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGSEGV}) ? End::Crash : End::BadStatus;
}

// If a program exits with 0, a failure that no limit caused was harmless.
bool isHarmless(const Failure& failure) {
  return failure.isProbe || (endOf(failure) == End::Unrelated && !failure.diagnosis.gauge &&
                             failure.diagnosis.cause != Cause::AbsurdSize);
}

bool isCandidate(const Failure& failure) {
  return failure.report.count != 0 && !isHarmless(failure) && !failure.isAftermath;
}

// Reporting a failure takes memory too, so a dying program often fails again.
bool isWhileDying(const std::vector<Frame>& stack) {
  constexpr std::array kExitFunctions = {"abort",
                                         "exit",
                                         "std::terminate",
                                         "VMError::report_and_die",
                                         "mono_handle_native_crash",
                                         "v8::internal::V8::FatalProcessOutOfMemory"};
  return std::any_of(stack.begin(), stack.end(), [&](const Frame& frame) {
    const std::string name = frame.function.value_or("");
    return std::count(kExitFunctions.begin(), kExitFunctions.end(),
                      name.substr(0, name.find('('))) != 0;
  });
}

}  // namespace

std::shared_ptr<Failure> FailureLog::latestAt(const Site& site) const {
  const auto found = bySite_.find(site);
  if (found == bySite_.end()) return nullptr;
  return *std::max_element(found->second.begin(), found->second.end(),
                           [](const auto& a, const auto& b) { return a->turn < b->turn; });
}

std::shared_ptr<Failure> FailureLog::add(const Site& site, Failure failure) {
  failure.turn = ++turn_;
  const bool isDying = isWhileDying(failure.report.stack);
  for (const auto& earlier : failures_) {
    if (earlier->status || earlier->report.pid != failure.report.pid || earlier->isProbe ||
        earlier->report.count == 0)
      continue;
    failure.isAftermath = failure.isAftermath || earlier->isAftermath || isDying;
  }
  std::vector<std::shared_ptr<Failure>>& alike = bySite_[site];
  for (const auto& earlier : alike) {
    if (earlier->stack != failure.stack || earlier->report.cause != failure.report.cause) continue;
    failure.report.count += earlier->report.count;
    *earlier = std::move(failure);
    return earlier;
  }
  return alike.emplace_back(failures_.emplace_back(std::make_shared<Failure>(std::move(failure))));
}

void FailureLog::recur(Failure& failure) {
  failure.turn = ++turn_;
  ++failure.report.count;
}

void FailureLog::withdraw(Failure& failure) {
  if (--failure.report.count == 0) failure.copy.reset();
}

void FailureLog::onProcessEnded(pid_t pid, int status) {
  for (const auto& failure : failures_) {
    if (failure->report.pid == static_cast<uint64_t>(pid) && !failure->status)
      failure->status = status;
  }
  std::erase_if(bySite_, [&](const auto& entry) {
    return std::get<0>(entry.first) == static_cast<uint64_t>(pid);
  });
}

void FailureLog::dropCopiesOf(uint64_t pid) {
  for (const auto& failure : failures_) {
    if (failure->report.pid == pid || failure->status == 0) failure->copy.reset();
  }
}

const Failure* FailureLog::decisive() const {
  const Failure* best = nullptr;
  const auto weight = [](const Failure& failure) {
    return std::pair(endOf(failure), failure.turn);
  };
  for (const auto& failure : failures_) {
    if (isCandidate(*failure) && (best == nullptr || weight(*failure) > weight(*best)))
      best = failure.get();
  }
  return best;
}

void FailureLog::fill(WhyReport& report) const {
  if (missed_) {
    report.complete = false;
    report.warn("A call failed, and could not be examined: " + *missed_);
  }
  const Failure* const chosen = decisive();
  std::map<uint64_t, uint64_t> lastTurns;
  for (const auto& failure : failures_) {
    uint64_t& last = lastTurns[failure->report.pid];
    if (isCandidate(*failure)) last = std::max(last, failure->turn);
  }
  for (const auto& failure : failures_) {
    if (failure->report.count == 0) continue;
    if (failure.get() == chosen) {
      report.decisive = report.failures.size();
      report.limits = failure->limits;
      report.largestGap = failure->largestGap;
    }
    const bool isFatal =
        endOf(*failure) != End::Unrelated && failure->turn == lastTurns[failure->report.pid];
    report.failures.push_back(failure->report);
    report.failures.back().status = failure->status;
    report.failures.back().role = isHarmless(*failure)   ? FailureRole::Harmless
                                  : failure->isAftermath ? FailureRole::Aftermath
                                  : isFatal              ? FailureRole::Fatal
                                                         : FailureRole::Survived;
  }
}

}  // namespace memwalk
