#pragma once

#include <sys/types.h>

#include <map>
#include <memory>

#include "questions/map/map_report.hpp"
#include "questions/watch/watch_report.hpp"
#include "report/rows.hpp"

namespace memwalk {

// What is kept of a sample that succeeded.
struct ServedSample {
  WatchReport report;
  std::vector<OwnerReport> owners;
  std::vector<LimitReport> limits;
  std::optional<std::string> profile;  // as pprof reads it; unset if the heap is unreadable
};

struct ProcessState {
  std::string name;  // by which it was asked for
  uint64_t attempts = 0;
  uint64_t failures = 0;
  double pausedSeconds = 0;
  std::optional<std::string> failure;          // of the last attempt
  std::shared_ptr<const ServedSample> sample;  // the last that succeeded, if any has
};

// All that an HTTP request can see. It has no handle on a process, so a request cannot pause one.
struct MonitorState {
  std::map<std::string, uint64_t> matches;  // how many processes have each name
  std::map<pid_t, ProcessState> processes;
};

}  // namespace memwalk
