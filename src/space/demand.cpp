#include "space/demand.hpp"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/saturating.hpp"

namespace memwalk {
namespace {

uint64_t wholePages(uint64_t bytes, const Target& target) {
  return roundUp(std::min(bytes, UINT64_MAX - target.pageBytes), target.pageBytes);
}

template <class Predicate>
uint64_t mappedBytes(const Target& target, Range range, Predicate counts) {
  uint64_t bytes = 0;
  for (const Region& region : overlapping(target.regions, range))
    bytes += counts(region) ? region.range.clippedTo(range).size() : 0;
  return bytes;
}

uint64_t mappedBytes(const Target& target, Range range) {
  return mappedBytes(target, range, [](const Region& /*region*/) { return true; });
}

std::optional<Address> firstHole(const Target& target, Range range) {
  for (const Region& region : overlapping(target.regions, range)) {
    if (range.start < region.range.start) break;
    range.start = region.range.end;
  }
  return range.empty() ? std::nullopt : std::optional(range.start);
}

std::optional<Address> firstObstacle(const Target& target, Range range) {
  const std::span<const Region> regions = overlapping(target.regions, range);
  return regions.empty() ? std::nullopt : std::optional(regions.front().range.start);
}

// Changing part of a mapping cuts it in two, which the last free slot is not enough for.
std::optional<uint64_t> spareForSplitting(const Target& target, Range range) {
  const auto cuts = [&](Address address) {
    const Region* region = target.regionAt(address);
    return region != nullptr && region->range.start != address;
  };
  return cuts(range.start) || cuts(range.end) ? std::optional<uint64_t>(1) : std::nullopt;
}

void needGap(uint64_t bytes, const RangeSet& space, Demand& demand) {
  demand.gap = bytes;
  demand.largestGap = largestOf(space);
  demand.unmappedBytes = space.bytes();
}

bool isAbsurd(uint64_t bytes, const Target& target) {
  return bytes >= target.arch->addressSpace.absurdBytes;
}

bool isUnreserved(const Region& region) { return region.use && region.use->unreserved; }

Demand demandOfMmap(const KernelCall& call, const Target& target) {
  const auto [address, length, protection, flags] = call.arguments;
  const uint64_t bytes = wholePages(length, target);
  Demand demand{.bytes = length,
                .isAbsurd = isAbsurd(length, target),
                .addressSpace = bytes,
                .spareMappings = 0};
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0) {
    const Range range = Range::sized({address}, bytes);
    demand.addressSpace -= mappedBytes(target, range);
    demand.spareMappings = spareForSplitting(target, range).value_or(0);
  } else {
    const Range allowed =
        (flags & MAP_32BIT) != 0 ? target.arch->addressSpace.map32Bit : kAllAddresses;
    needGap(bytes, unmappedSpace(target) & RangeSet({allowed}), demand);
  }
  const bool isShared = (flags & MAP_SHARED) != 0;
  const bool isPrivateData = !isShared && (protection & PROT_WRITE) != 0;
  if (isPrivateData && (flags & MAP_GROWSDOWN) == 0) demand.data = demand.addressSpace;
  demand.replacesData = isPrivateData && demand.addressSpace == 0;
  if ((isPrivateData || (isShared && (flags & MAP_ANONYMOUS) != 0)) && (flags & MAP_HUGETLB) == 0)
    demand.commit = bytes;
  if ((flags & MAP_NORESERVE) == 0) demand.commitAtOnce = demand.commit;
  // After mlockall(MCL_FUTURE) only the errno tells.
  if ((flags & MAP_LOCKED) != 0 || call.error == EAGAIN) demand.locked = bytes;
  return demand;
}

Demand demandOfMprotect(const KernelCall& call, const Target& target) {
  Range range = Range::sized({call.arguments[0]}, wholePages(call.arguments[1], target));
  Demand demand{.bytes = call.arguments[1], .hole = firstHole(target, range)};
  if (demand.hole) range.end = *demand.hole;  // the kernel got no further
  demand.spareMappings = spareForSplitting(target, range);
  if (call.kind != KernelCall::Kind::Mprotect || (call.arguments[2] & PROT_WRITE) == 0)
    return demand;
  const auto becomesData = [](const Region& region) { return !region.writable && !region.shared; };
  demand.data = demand.commit = mappedBytes(target, range, becomesData);
  demand.commitAtOnce = mappedBytes(target, range, [&](const Region& region) {
    return becomesData(region) && !isUnreserved(region);
  });
  return demand;
}

Demand demandOfMremap(const KernelCall& call, const Target& target) {
  constexpr uint64_t kSpareToMove = 4;
  const auto [address, oldLength, newLength, flags] = call.arguments;
  const Range old = Range::sized({address}, wholePages(oldLength, target));
  const uint64_t growth = minus(wholePages(newLength, target), old.size());
  Demand demand{
      .bytes = newLength, .isAbsurd = isAbsurd(newLength, target), .addressSpace = growth};
  if (const Region* region = target.regionAt(old.start);
      region != nullptr && countsAsData(*region, target)) {
    demand.data = demand.commit = growth;
    demand.commitAtOnce = isUnreserved(*region) ? 0 : growth;
  }
  if (call.error == EAGAIN) demand.locked = growth;
  const std::optional<Address> obstacle = firstObstacle(target, Range::sized(old.end, growth));
  if ((flags & MREMAP_MAYMOVE) == 0) {
    demand.obstacle = obstacle;
  } else if (obstacle) {
    needGap(wholePages(newLength, target), unmappedSpace(target), demand);
    demand.spareMappings = kSpareToMove;
  }
  return demand;
}

Demand demandOfBrk(const KernelCall& call, const Target& target) {
  const Range added{call.oldBreak.alignedUp(target.pageBytes),
                    {wholePages(call.arguments[0], target)}};
  // The break has to stay a page short of the next mapping.
  return {
      .bytes = call.length(),
      .addressSpace = added.size(),
      .data = added.size(),
      .commit = added.size(),
      .commitAtOnce = added.size(),
      .spareMappings = 0,
      .obstacle = firstObstacle(target, Range::sized(added.start, added.size() + target.pageBytes)),
      .isBreak = true};
}

Demand demandOfExec(const KernelCall& call, const Target& target) {
  if (call.error == EAGAIN) return {.tasks = 1};
  const auto yetToMap = [&](uint64_t bytes, bool writableOnly) {
    return minus(bytes, mappedBytes(target, kAllAddresses, [&](const Region& region) {
                   return region.isFileBacked() && (region.writable || !writableOnly);
                 }));
  };
  const uint64_t data = yetToMap(call.arguments[1], true);
  return {.bytes = call.arguments[0],
          .addressSpace = yetToMap(call.arguments[0], false),
          .data = data,
          .commit = data,
          .commitAtOnce = data};
}

Demand demandOfTask(const KernelCall& call, const Target& target) {
  Demand demand{.tasks = call.error == EAGAIN ? 1U : 0U};
  if ((call.arguments[0] & CLONE_VM) != 0 || call.error != ENOMEM) return demand;
  for (const Region& region : target.regions) {
    if (!region.use || !region.use->accounted) continue;
    demand.commit += region.range.size();
    demand.commitAtOnce = std::max(demand.commitAtOnce, region.range.size());
  }
  demand.bytes = demand.commit;
  return demand;
}

}  // namespace

Demand demandOf(const KernelCall& call, const Target& target) {
  using enum KernelCall::Kind;
  const auto [address, length, third, fourth] = call.arguments;
  const Range pages{Address{address}.alignedDown(target.pageBytes),
                    {wholePages(Range::sized({address}, length).end.value, target)}};
  switch (call.kind) {
    case Mmap: return demandOfMmap(call, target);
    case Mprotect:
    case Madvise: return demandOfMprotect(call, target);
    case Mremap: return demandOfMremap(call, target);
    case Munmap: return {.bytes = length, .spareMappings = spareForSplitting(target, pages)};
    case Brk: return demandOfBrk(call, target);
    case Mlock:
      return {.bytes = length,
              .locked = pages.size(),
              .spareMappings = spareForSplitting(target, pages),
              .hole = firstHole(target, pages)};
    case Mlockall: {
      const uint64_t everything = mappedBytes(target, {{}, {target.arch->addressSpace.end}});
      return {.bytes = everything, .locked = everything};
    }
    case Exec: return demandOfExec(call, target);
    case Fork:
    case NewThread: return demandOfTask(call, target);
  }
  return {};
}

Demand demandOfBlock(uint64_t bytes, const Target& target) {
  return demandOfMmap(
      {KernelCall::Kind::Mmap, {0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS}},
      target);
}

RangeSet unmappedSpace(const Target& target) {
  constexpr Address kLowestMapping{64 * kKiB};
  const uint64_t stackGuard = 256 * target.pageBytes;  // the kernel's stack_guard_gap
  std::vector<Range> mapped;
  for (const Region& region : target.regions) {
    const uint64_t guard = region.range.contains(target.initialStack)
                               ? std::min(stackGuard, region.range.start.value)
                               : 0;
    mapped.push_back({region.range.start - guard, region.range.end});
  }
  return RangeSet({{kLowestMapping, {target.arch->addressSpace.end}}}) -
         RangeSet(std::move(mapped));
}

uint64_t largestOf(const RangeSet& ranges) {
  uint64_t largest = 0;
  for (const Range range : ranges) largest = std::max(largest, range.size());
  return largest;
}

bool countsAsData(const Region& region, const Target& target) {
  return region.writable && !region.shared && !region.range.contains(target.initialStack);
}

}  // namespace memwalk
