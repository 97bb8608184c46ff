#include "analysis/limit_list.hpp"

#include <algorithm>

#include "base/range_set.hpp"

namespace memwalk {
namespace {

// The kernel counts the size of the stack's mapping. Ruby extends that to the limit as it starts,
// by touching one distant page, so what counts here is the part that has been used.
Gauge stackInUse(const Target& target, Gauge mapped) {
  const Region* top = target.regionAt(target.initialStack);
  if (top == nullptr || !top->use) return mapped;
  const Address end = top->range.end;
  const Range stack{end - std::min(mapped.used, end.value), end};
  uint64_t used = 0;
  for (const Region& region : overlapping(target.regions, stack))
    used += region.use ? region.use->resident + region.use->swapped : 0;
  // A large frame may be mostly untouched, and one that overflows lies below the mapping.
  for (const Thread& thread : target.threads) {
    const Address pointer = thread.stackPointer();
    if (stack.contains(pointer) ||
        (thread.id() == target.pid && pointer < end && target.regionAt(pointer) == nullptr))
      used = std::max(used, end - pointer.alignedDown(target.pageBytes));
  }
  return {mapped.max, std::min(used, mapped.used)};
}

}  // namespace

LimitReport describeLimit(Cause limit, Gauge gauge) {
  return {.limit = std::string(nameOf(limit)),
          .unit = limit == Cause::MaxMapCount ? LimitUnit::Mapping
                  : isCount(limit)            ? LimitUnit::Task
                                              : LimitUnit::Byte,
          .max = gauge.isLimited() ? std::optional(gauge.max) : std::nullopt,
          .used = gauge.used};
}

std::vector<LimitReport> listLimits(const Target& target) {
  if (!target.limits) return {};
  const Limits& limits = *target.limits;
  std::vector<LimitReport> list = {
      describeLimit(Cause::RlimitAs, limits.addressSpace),
      describeLimit(Cause::RlimitData, limits.data),
      describeLimit(Cause::RlimitStack, stackInUse(target, limits.stack)),
      describeLimit(Cause::RlimitMemlock, limits.locked),
      describeLimit(Cause::RlimitNproc, limits.userTasks),
      describeLimit(Cause::PidsMax, limits.groupTasks),
      describeLimit(Cause::ThreadsMax, limits.machineTasks),
      describeLimit(Cause::MaxMapCount, limits.mappings),
      describeLimit(Cause::CommitLimit, limits.commit),
      describeLimit(Cause::Cgroup, target.cgroup ? gaugeOf(*target.cgroup) : Gauge()),
      describeLimit(Cause::CgroupHigh, limits.groupHigh),
      describeLimit(Cause::CgroupSwap, limits.groupSwap),
      describeLimit(Cause::OomKill, limits.ram),
      describeLimit(Cause::AddressSpace, {target.arch->addressSpace.end, limits.addressSpace.used}),
  };
  std::stable_sort(list.begin(), list.end(), [](const LimitReport& a, const LimitReport& b) {
    return a.share() > b.share();
  });
  return list;
}

}  // namespace memwalk
