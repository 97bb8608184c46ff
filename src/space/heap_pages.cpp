#include "space/heap_pages.hpp"

#include <algorithm>

#include "base/saturating.hpp"

namespace memwalk {
namespace {

uint64_t usedBytesIn(const RangeSet& ranges, const BlockIndex& index, uint32_t depth) {
  uint64_t bytes = 0;
  for (const Range range : ranges) bytes += index.tallyIn(range, depth).bytes;
  return bytes;
}

// A page is pinned if it has used blocks, and they take at most a quarter of it. Calls `visit` with
// each pinned page and those blocks.
void forEachPinnedPage(const RangeSet& resident, const BlockIndex& index, uint32_t depth,
                       uint64_t pageBytes, auto visit) {
  const uint64_t mostInUse = pageBytes / 4;
  for (const Range range : resident) {
    for (Address page = range.start.alignedUp(pageBytes); page + pageBytes <= range.end;
         page += pageBytes) {
      const Tally used = index.tallyIn(Range::sized(page, pageBytes), depth);
      if (used.blocks != 0 && used.bytes <= mostInUse) visit(Range::sized(page, pageBytes), used);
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
  if (free != 0) {
    forEachPinnedPage(resident, index, zone.depth, pages.pageBytes, [&](Range page, Tally used) {
      result.pinned += page.size() - used.bytes;
      result.pinnedBy += used;
    });
  }
  result.pinned =
      std::min(result.pinned,
               minus(result.residentFree, result.reclaimable.value_or(0) + result.lockedFree));
  return result;
}

HeapPages fittedTo(uint64_t resident, HeapPages pages) {
  pages.residentUsed = std::min(pages.residentUsed, resident);
  pages.residentFree = std::min(pages.residentFree, resident - pages.residentUsed);
  pages.residentBookkeeping = resident - pages.residentUsed - pages.residentFree;
  return pages;
}

RangeSet findPinnedPages(const Zone& zone, const BlockIndex& index, const Residency& pages) {
  std::vector<Range> pinned;
  forEachPinnedPage(zone.ownMemory() & pages.resident, index, zone.depth, pages.pageBytes,
                    [&](Range page, Tally /*used*/) { pinned.push_back(page); });
  return RangeSet(std::move(pinned));
}

}  // namespace memwalk
