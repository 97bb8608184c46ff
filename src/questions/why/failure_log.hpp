#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "analysis/analysis.hpp"
#include "questions/why/why_report.hpp"
#include "space/diagnosis.hpp"

namespace memwalk {

struct Failure {
  FailureReport report;
  Diagnosis diagnosis;
  bool isProbe = false;      // the caller is known to handle the failure
  bool isAftermath = false;  // the process was already exiting or aborting
  std::vector<Address> stack;
  std::vector<LimitReport> limits;
  uint64_t largestGap = 0;
  std::shared_ptr<const Analysis> copy;
  uint64_t turn = 0;          // numbers its latest occurrence, counting all failures from 1
  std::optional<int> status;  // with which its process ended
};

// The failures of one run. A repeated failure has one entry, with a count.
class FailureLog {
 public:
  // Where in the code a failure struck, and what was asked: process, call, size, errno, program
  // counter and stack pointer.
  using Site = std::tuple<uint64_t, std::string_view, uint64_t, int, Address, Address>;

  // The latest failure from that site, or null. Its stack may differ further out.
  std::shared_ptr<Failure> latestAt(const Site& site) const;
  // It takes the place of an earlier one with the same site, stack and cause.
  std::shared_ptr<Failure> add(const Site& site, Failure failure);
  void recur(Failure& failure);
  // Takes back one occurrence, which turned out to be part of another failure.
  static void withdraw(Failure& failure);
  void onProcessEnded(pid_t pid, int status);
  void dropCopiesOf(uint64_t pid);
  void noteMissed(std::string reason) { missed_ = std::move(reason); }

  // The last failure of the process that ended worst. May be null.
  const Failure* decisive() const;
  void fill(WhyReport& report) const;

 private:
  std::vector<std::shared_ptr<Failure>> failures_;
  std::map<Site, std::vector<std::shared_ptr<Failure>>> bySite_;  // of living processes
  uint64_t turn_ = 0;
  std::optional<std::string> missed_;  // why one could not be examined
};

}  // namespace memwalk
