#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "launch/call_trap.hpp"
#include "questions/why/failure_context.hpp"
#include "questions/why/failure_log.hpp"
#include "questions/why/failure_watch.hpp"

namespace memwalk {

// A refused call, and where the log has it.
struct Refusal {
  KernelCall call;
  std::shared_ptr<Failure> failure;
};

// Examines each failure while its thread is stopped, and logs it. One call by the program makes one
// entry, even if it led to several refused system calls.
class FailureRecorder {
 public:
  FailureRecorder(const WatchOptions& options, const Preload& preload, FailureLog& log)
      : options_(options), preload_(preload), log_(log) {}

  void onRefusal(const Thread& thread, const KernelCall& call);
  void onGranted(pid_t thread, KernelCall::Kind kind);
  void onNull(const Thread& thread, const NullNotice& notice);
  void onFault(const Thread& thread, Address fault);
  void forget(pid_t thread) { threads_.erase(thread); }

 private:
  using Clock = std::chrono::steady_clock;

  struct ThreadHistory {
    pid_t process = 0;            // 0 until it is first needed
    std::vector<Refusal> streak;  // refused since its last successful call
  };

  FailureLog::Site siteOf(const Thread& thread, std::string_view call, uint64_t bytes, int error);
  bool hasTimeFor(Clock::duration allowance) const;
  std::shared_ptr<Failure> foldIntoEarlier(const FailureLog::Site& site);
  void visit(const Thread& thread, const std::function<void(FailureContext&)>& look);
  Failure failureAt(FailureContext& context, const Diagnosis& diagnosis, const Demand& demand);
  void addBudget(const FailureContext& context, Failure& failure);

  const WatchOptions& options_;
  const Preload& preload_;
  FailureLog& log_;
  FrameCache frames_;
  std::map<pid_t, ThreadHistory> threads_;
  Clock::time_point began_ = Clock::now();
  Clock::duration timeLooking_{};
};

}  // namespace memwalk
