#pragma once

#include <algorithm>
#include <cstdint>

#include "base/saturating.hpp"

namespace memwalk {

// A limit, and how much of it is taken.
struct Gauge {
  static constexpr uint64_t kUnlimited = UINT64_MAX;

  uint64_t max = kUnlimited;
  uint64_t used = 0;

  bool isLimited() const { return max != kUnlimited; }
  uint64_t headroom() const { return minus(max, used); }
  bool refuses(uint64_t asked) const { return isLimited() && asked != 0 && asked > headroom(); }
};

// The limits that can make the kernel refuse a process memory or a task, or throttle it. The
// cgroup's hard memory limit is kept apart, in CgroupMemory. Sizes are whole pages, as the kernel
// counts.
struct Limits {
  enum class Overcommit : uint8_t { Heuristic, Always, Strict };

  Gauge addressSpace;  // RLIMIT_AS
  Gauge data;
  Gauge stack;
  Gauge locked;      // unlimited with CAP_IPC_LOCK
  Gauge userTasks;   // unlimited for root
  Gauge groupTasks;  // pids.max
  Gauge machineTasks;
  Gauge mappings;
  Gauge commit;  // less the kernel's reserves; unlimited unless overcommit is strict
  Gauge ram;     // and swap; the page cache counts as unused
  Overcommit overcommit = Overcommit::Heuristic;
  Gauge swap{0, 0};  // the machine's
  Gauge groupHigh;   // memory.high, above which the cgroup is throttled; less the page cache
  Gauge groupSwap;
};

}  // namespace memwalk
