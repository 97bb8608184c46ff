#pragma once

#include <mutex>

#include "analysis/examine.hpp"
#include "explore/look.hpp"
#include "questions/snapshot/save_snapshot.hpp"

namespace memwalk::explore {

using SharedOverview = std::shared_ptr<const OverviewReport>;

// What is being explored. A service has no look until one of its processes is entered.
struct Subject {
  SharedLook look;
  ProcessIdentity process;  // of `look`, if that is live
  SharedOverview service;
  SharedOverview earlierService;
};

// The target that the command line names, and what can be done to it. The functions that return a
// new subject leave the old one as it was, so their results can be dropped. They throw Error.
class Session {
 public:
  Session(TargetSpec spec, std::string name, AnalysisOptions options, SaveOptions saveOptions)
      : spec_(std::move(spec)),
        name_(std::move(name)),
        options_(std::move(options)),
        saveOptions_(std::move(saveOptions)) {}

  // `commandStatus` is as for examine().
  Subject begin(std::optional<int>& commandStatus);
  Subject enterProcess(Subject subject, pid_t pid, const std::stop_token& stop);
  // Of the process, with what grew.
  Subject lookAgain(Subject subject, const std::stop_token& stop);
  // Pauses nothing.
  Subject listProcessesAgain(Subject subject) const;

  const SaveOptions& saveOptions() const { return saveOptions_; }

  // Waits until no process is paused, and keeps any from being paused meanwhile. memwalk may stop
  // or exit only while it has this.
  std::unique_lock<std::mutex> forbidPauses() { return std::unique_lock(pausing_); }

 private:
  SharedLook lookAt(pid_t pid, std::string name, const std::stop_token& stop);

  TargetSpec spec_;
  std::string name_;
  AnalysisOptions options_;
  SaveOptions saveOptions_;
  std::mutex pausing_;
};

}  // namespace memwalk::explore
