#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/examine.hpp"
#include "questions/why/why_report.hpp"

namespace memwalk {

struct WatchOptions {
  CopyOptions copy;
  WalkOptions walk;
  bool keepCopy = false;
  std::string jitLog;  // without one, Mono is made to write one
};

struct WatchedRun {
  WhyReport report;
  std::shared_ptr<const Analysis> copy;  // from the failure that matters, if asked for and possible
};

// Runs a command and its descendants to their end, and explains what was refused them. Throws
// StartError if it cannot be started.
WatchedRun watchForFailures(const std::vector<std::string>& command, const WatchOptions& options);

}  // namespace memwalk
