#include "space/diagnosis.hpp"

#include <array>

namespace memwalk {
namespace {

Diagnosis firstRefusal(std::initializer_list<Diagnosis> rules) {
  for (const Diagnosis& rule : rules) {
    if (rule.gauge->refuses(rule.asked)) return rule;
  }
  return {};
}

}  // namespace

std::string_view nameOf(Cause cause) {
  constexpr std::array kNames = {
      "rlimit-as",   "rlimit-data", "rlimit-stack",  "rlimit-memlock", "rlimit-nproc",
      "pids-max",    "threads-max", "max-map-count", "overcommit",     "commit-limit",
      "cgroup",      "oom-kill",    "address-space", "unmapped-range", "brk-blocked",
      "absurd-size", "unknown",     "cgroup-high",   "cgroup-swap"};
  return kNames.at(static_cast<size_t>(cause));
}

bool isCount(Cause cause) { return cause >= Cause::RlimitNproc && cause <= Cause::MaxMapCount; }

Diagnosis diagnose(const Demand& demand, const Limits& limits) {
  if (demand.isAbsurd) return {Cause::AbsurdSize, {}, demand.bytes};
  if (demand.spareMappings && limits.mappings.isLimited() &&
      limits.mappings.used + *demand.spareMappings > limits.mappings.max) {
    return {Cause::MaxMapCount, limits.mappings, *demand.spareMappings};
  }
  if (demand.obstacle)
    return {demand.isBreak ? Cause::BrkBlocked : Cause::AddressSpace, {}, demand.bytes};

  if (demand.replacesData && limits.data.used > limits.data.max)
    return {Cause::RlimitData, limits.data, 0};
  const bool isHeuristic = limits.overcommit == Limits::Overcommit::Heuristic;
  const Diagnosis refusal = firstRefusal({
      {Cause::AddressSpace, Gauge{demand.largestGap, 0}, demand.gap},
      {Cause::RlimitMemlock, limits.locked, demand.locked},
      {Cause::RlimitAs, limits.addressSpace, demand.addressSpace},
      {Cause::RlimitData, limits.data, demand.data},
      {Cause::RlimitStack, limits.stack, demand.stack},
      {Cause::Overcommit, Gauge{limits.ram.max, 0}, isHeuristic ? demand.commitAtOnce : 0},
      {Cause::CommitLimit, limits.commit, demand.commit},
      {Cause::RlimitNproc, limits.userTasks, demand.tasks},
      {Cause::ThreadsMax, limits.machineTasks, demand.tasks},
      {Cause::PidsMax, limits.groupTasks, demand.tasks},
  });
  if (refusal.cause == Cause::Unknown && demand.hole)
    return {Cause::UnmappedRange, {}, demand.bytes};
  return refusal;
}

Diagnosis diagnoseNext(const Diagnosis& first, const Demand& demand, Limits limits) {
  switch (first.cause) {
    case Cause::RlimitAs: limits.addressSpace = {}; break;
    case Cause::RlimitData: limits.data = {}; break;
    case Cause::RlimitMemlock: limits.locked = {}; break;
    case Cause::RlimitNproc: limits.userTasks = {}; break;
    default: return {};
  }
  return diagnose(demand, limits);
}

Diagnosis diagnoseTouch(uint64_t bytes, const Limits& limits,
                        const std::optional<CgroupMemory>& group) {
  Gauge withSwap = group ? gaugeOf(*group) : Gauge();
  withSwap.max += std::min(
      {limits.swap.headroom(), limits.groupSwap.headroom(), Gauge::kUnlimited - withSwap.max});
  return firstRefusal({{Cause::Cgroup, withSwap, bytes}, {Cause::OomKill, limits.ram, bytes}});
}

Gauge gaugeOf(const CgroupMemory& group) { return {group.limit, group.limit - group.headroom()}; }

}  // namespace memwalk
