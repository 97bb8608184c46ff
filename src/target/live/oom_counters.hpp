#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "target/live/cgroup.hpp"

namespace memwalk {

// The kernel does not tell a process's parent that the OOM killer ended it. The only evidence is
// these counters.
struct OomCounters {
  uint64_t machineKills = 0;
  // Of the process's group, or of the nearest ancestor that has the memory controller.
  std::optional<uint64_t> groupKills;
  std::string countingGroup;
  struct LimitedGroup {
    CgroupMemory memory;
    uint64_t peak;  // no more than the limit, which may have been higher once
    uint64_t timesFull;
  };
  std::map<std::string, LimitedGroup> limitedGroups;  // the process's group and its ancestors

  static OomCounters read(const std::optional<CgroupPath>& group,
                          const std::string& proc = "/proc");
};

struct OomKill {
  std::optional<OomCounters::LimitedGroup> group;  // whose limit it was; else the machine's
};

// Whether the OOM killer killed a member of the group between the two readings.
std::optional<OomKill> findOomKill(const OomCounters& before, const OomCounters& after);

// Follows the counters of every cgroup that a command's processes are seen in.
class OomKillTracker {
 public:
  explicit OomKillTracker(std::string proc = "/proc") : proc_(std::move(proc)) {}

  // Starts to follow `group`. Kills that it counted before the first call are not the command's.
  void watch(const std::optional<CgroupPath>& group);
  // For a member of `group` that is dying of SIGKILL: returns a counted kill that has not yet been
  // matched to a death, if there is one.
  std::optional<OomKill> takeKill(const std::optional<CgroupPath>& group);

 private:
  std::string proc_;
  std::set<std::string> watched_;
  OomCounters first_;
  std::map<std::string, OomCounters> baselines_;  // by counting group
  uint64_t taken_ = 0;
};

}  // namespace memwalk
