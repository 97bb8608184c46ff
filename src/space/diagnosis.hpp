#pragma once

#include <optional>
#include <string_view>

#include "space/demand.hpp"
#include "target/limits.hpp"

namespace memwalk {

enum class Cause : uint8_t {
  RlimitAs,
  RlimitData,
  RlimitStack,
  RlimitMemlock,
  RlimitNproc,
  PidsMax,
  ThreadsMax,
  MaxMapCount,
  Overcommit,
  CommitLimit,
  Cgroup,
  OomKill,
  AddressSpace,
  UnmappedRange,
  BrkBlocked,
  AbsurdSize,
  Unknown,
  // These two refuse nothing by themselves, and are only listed among the limits.
  CgroupHigh,
  CgroupSwap,
};

// As reports spell it.
std::string_view nameOf(Cause cause);
// Whether the cause's gauge counts tasks or mappings, and not bytes.
bool isCount(Cause cause);

// If there is a gauge, `used + asked > max`.
struct Diagnosis {
  Cause cause = Cause::Unknown;
  std::optional<Gauge> gauge;
  uint64_t asked = 0;
};

// The first of the kernel's checks, in the kernel's order, that refuses the request. A limit that
// is merely close is never named.
Diagnosis diagnose(const Demand& demand, const Limits& limits);
// What would still refuse the request once the limit of `first` was lifted.
Diagnosis diagnoseNext(const Diagnosis& first, const Demand& demand, Limits limits);

// What would kill a process that wrote to `bytes` more. A full cgroup first swaps what it may.
Diagnosis diagnoseTouch(uint64_t bytes, const Limits& limits,
                        const std::optional<CgroupMemory>& group);

// A cgroup's use, less the page cache, which the kernel can drop.
Gauge gaugeOf(const CgroupMemory& group);

}  // namespace memwalk
