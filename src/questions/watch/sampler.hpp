#pragma once

#include <chrono>

#include "questions/heap/heap_report.hpp"
#include "questions/watch/trend_tracker.hpp"

namespace memwalk {

struct SamplingSchedule {
  std::chrono::nanoseconds interval;
  double pauseBudget;  // the share of its time for which the process may be paused

  // From the start of a sample that paused the process for `pause` to the start of the next.
  std::chrono::nanoseconds intervalAfter(std::chrono::nanoseconds pause) const;
};

struct WatchSample {
  WatchReport report;
  std::vector<OwnerReport> owners;
  std::vector<LimitReport> limits;
  std::optional<HeapReport> profile;  // by stack if they were recorded, and else by retainer
};

// Samples one process repeatedly, or the processes that a service has each time. Between samples it
// keeps only the trends, and no copy of a process.
class Sampler {
 public:
  using Clock = std::chrono::steady_clock;

  // `spec` is a process or a service.
  Sampler(TargetSpec spec, std::string by, AnalysisOptions options, SamplingSchedule schedule);

  // Makes each sample of a process include a heap profile, taken in the same pause.
  void addProfiles();

  // Throws Error, and may be called again after that.
  WatchSample take();
  // The first sample is due at once.
  Clock::time_point nextDue() const {
    return lastStart_ == Clock::time_point() ? lastStart_ : lastStart_ + interval_;
  }
  std::chrono::nanoseconds paused() const { return paused_; }  // by all samples together
  bool isOfService() const { return std::holds_alternative<ServiceSpec>(spec_); }
  bool isProcessAlive() const;  // any of a service's

 private:
  struct Trackers {
    TrendTracker total;
    TrendTracker groups;
    TrendTracker outside;
  };

  // What one look at the target gives.
  struct Look {
    MemoryTotals totals;
    std::vector<LimitReport> limits;
    std::optional<HeapReport> profile;
  };

  Look lookAtProcess(pid_t pid);
  Look lookAtService(const ServiceSpec& service);
  void addTurnover(WatchReport& report);
  void charge(std::chrono::nanoseconds pause);
  std::shared_ptr<const Analysis> capture();
  void addTrends(const MemoryTotals& totals, const std::vector<LimitReport>& limits,
                 WatchReport& report);

  TargetSpec spec_;
  std::vector<uint64_t> pids_;  // of a service, in the last sample
  TotalsQuestion question_;
  bool withProfiles_ = false;
  AnalysisOptions options_;
  SamplingSchedule schedule_;
  Clock::time_point firstStart_;
  Clock::time_point lastStart_;
  std::chrono::nanoseconds interval_;
  std::chrono::nanoseconds paused_{};
  uint64_t samples_ = 0;
  std::string program_;
  Trackers trackers_;
};

}  // namespace memwalk
