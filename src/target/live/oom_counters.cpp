#include "target/live/oom_counters.hpp"

#include <algorithm>

#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

uint64_t readTimesFull(const CgroupPath& group) {
  if (!group.unified) {
    return readNumber(group.file("memory.failcnt")).value_or(0) +
           readNumber(group.file("memory.memsw.failcnt")).value_or(0);
  }
  // memory.events also counts descendants that reach their own limits. Linux 5.2 added
  // memory.events.local, which does not.
  const ProcFields own = ProcFields::read(group.file("memory.events.local"));
  return (own.empty() ? ProcFields::read(group.file("memory.events")) : own)
      .number("oom")
      .value_or(0);
}

}  // namespace

OomCounters OomCounters::read(const std::optional<CgroupPath>& group, const std::string& proc) {
  OomCounters counters{.machineKills =
                           ProcFields::read(proc + "/vmstat").number("oom_kill").value_or(0)};
  if (!group) return counters;
  const bool unified = group->unified;
  for (const CgroupPath& level : group->selfAndAncestors()) {
    if (!counters.groupKills) {
      counters.groupKills =
          ProcFields::read(level.file(unified ? "memory.events" : "memory.oom_control"))
              .number("oom_kill");
      counters.countingGroup = level.group;
    }
    const std::optional<CgroupMemory> memory = readCgroupMemory(level);
    if (!memory) continue;
    // Version 2 has no peak before Linux 5.19, but a group that was full has been at its limit.
    const uint64_t peak =
        readNumber(level.file(unified ? "memory.peak" : "memory.max_usage_in_bytes"))
            .value_or(memory->limit);
    counters.limitedGroups[level.group] = {*memory, std::min(peak, memory->limit),
                                           readTimesFull(level)};
  }
  return counters;
}

std::optional<OomKill> findOomKill(const OomCounters& before, const OomCounters& after) {
  if (after.machineKills <= before.machineKills) return std::nullopt;
  const uint64_t killsBefore =
      before.countingGroup == after.countingGroup ? before.groupKills.value_or(0) : 0;
  if (after.groupKills && *after.groupKills <= killsBefore) return std::nullopt;
  OomKill kill;
  for (const auto& [name, group] : after.limitedGroups) {
    const auto earlier = before.limitedGroups.find(name);
    const uint64_t timesBefore =
        earlier == before.limitedGroups.end() ? 0 : earlier->second.timesFull;
    if (group.timesFull > timesBefore &&
        (!kill.group || group.memory.headroom() < kill.group->memory.headroom()))
      kill.group = group;
  }
  return kill;
}

void OomKillTracker::watch(const std::optional<CgroupPath>& group) {
  if (!watched_.insert(group ? group->group : "").second) return;
  const OomCounters now = OomCounters::read(group, proc_);
  if (baselines_.empty()) first_ = now;
  baselines_.try_emplace(now.countingGroup, now);
}

std::optional<OomKill> OomKillTracker::takeKill(const std::optional<CgroupPath>& group) {
  const OomCounters now = OomCounters::read(group, proc_);
  // A process can move to a group that watch() was never told of. The ancestors are likely the
  // same.
  const OomCounters unwatched{.countingGroup = now.countingGroup,
                              .limitedGroups = first_.limitedGroups};
  OomCounters& before = baselines_.try_emplace(now.countingGroup, unwatched).first->second;
  before.machineKills = std::max(before.machineKills, first_.machineKills + taken_);
  std::optional<OomKill> kill = findOomKill(before, now);
  if (kill) {
    ++taken_;
    before.groupKills = before.groupKills.value_or(0) + 1;
  }
  return kill;
}

}  // namespace memwalk
