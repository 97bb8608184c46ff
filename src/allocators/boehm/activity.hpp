#pragma once

#include <span>
#include <vector>

#include "debuginfo/module.hpp"

namespace memwalk::boehm {

// Tells which threads are inside the collector.
class Activity {
 public:
  Activity() = default;
  explicit Activity(const Module& collector);

  std::vector<pid_t> lockHolders(std::span<const Thread> threads, const Memory& memory) const;
  // Whether the thread runs the collector's code. The collector takes no lock until there is a
  // second thread.
  bool isRunning(const Thread& thread, const Memory& memory) const;
  // The threads that may be changing the collector's lists or blocks.
  std::vector<pid_t> busyThreads(std::span<const Thread> threads, const Memory& memory) const;

 private:
  // Both are empty where the collector cannot be told from the program around it.
  Range code_;
  RangeSet locks_;  // where the collector's locks may be
};

}  // namespace memwalk::boehm
