#include "space/heap_pages.hpp"

#include <algorithm>

namespace memwalk {
namespace {

uint64_t minus(uint64_t from, uint64_t less) { return from - std::min(from, less); }

uint64_t usedBytesIn(const RangeSet& ranges, const BlockIndex& index, uint32_t depth) {
  uint64_t bytes = 0;
  for (const Range range : ranges) bytes += index.tallyIn(range, depth).bytes;
  return bytes;
}

void findPinned(const RangeSet& resident, const BlockIndex& index, uint32_t depth,
                HeapPages& result) {
  constexpr uint64_t kMostInUse = kPageBytes / 4;
  for (const Range range : resident) {
    for (Address page = range.start.alignedUp(kPageBytes); page + kPageBytes <= range.end;
         page += kPageBytes) {
      const Tally used = index.tallyIn(Range::sized(page, kPageBytes), depth);
      if (used.blocks == 0 || used.bytes > kMostInUse) continue;
      result.pinned += kPageBytes - used.bytes;
      result.pinnedBy += used;
    }
  }
}

}  // namespace

// Free blocks are known only as tallies. But an allocator writes its headers, so a page that is not
// resident has next to none: what is not used there is free.
HeapPages measureZone(const Zone& zone, const BlockIndex& index, const Residency& pages) {
  const RangeSet memory = zone.ownMemory();
  const RangeSet resident = memory & pages.resident;
  const RangeSet swapped = memory & pages.swapped;
  const RangeSet absent = memory - resident - swapped;
  const uint64_t usedSwapped = usedBytesIn(swapped, index, zone.depth);
  const uint64_t usedAbsent = usedBytesIn(absent, index, zone.depth);
  const uint64_t free = zone.free().bytes;

  HeapPages result;
  result.residentUsed =
      std::min(resident.bytes(), minus(zone.ownUsed().bytes, usedSwapped + usedAbsent));
  result.returnedFree = std::min(free, minus(absent.bytes(), usedAbsent));
  result.swappedFree = std::min(free - result.returnedFree, minus(swapped.bytes(), usedSwapped));
  result.residentFree = std::min(free - result.returnedFree - result.swappedFree,
                                 resident.bytes() - result.residentUsed);
  result.residentBookkeeping = resident.bytes() - result.residentUsed - result.residentFree +
                               (RangeSet(zone.bookkeeping) & pages.resident).bytes();
  if (zone.trim) {
    // madvise refuses to drop locked pages.
    const RangeSet released = zone.trim->released & resident;
    result.lockedFree = (released & (pages.locked - RangeSet({zone.trim->unmapped}))).bytes();
    result.reclaimable = released.bytes() - result.lockedFree;
    result.trimCall = zone.trim->call;
  }
  if (free != 0) findPinned(resident, index, zone.depth, result);
  result.pinned =
      std::min(result.pinned,
               minus(result.residentFree, result.reclaimable.value_or(0) + result.lockedFree));
  return result;
}

}  // namespace memwalk
