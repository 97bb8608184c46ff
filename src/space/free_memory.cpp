#include "space/free_memory.hpp"

#include <map>

#include "base/zeros.hpp"

namespace memwalk {
namespace {

// The kernel does not say where in a mapping its huge pages are. But each is aligned and wholly
// resident, and what it has filled in is zeros.
void findRefilledPages(const Zone& zone, const BlockIndex& index, const Target& target,
                       const Residency& pages, const Region& region, std::vector<Range>& found) {
  const uint64_t hugeBytes = pages.pageBytes * (pages.pageBytes / sizeof(uint64_t));
  std::vector<std::byte> contents(pages.pageBytes);
  const RangeSet memory = zone.ownMemory();
  uint64_t left = region.use.value_or(RegionUse()).huge;
  for (const Range run : pages.resident.near(region.range)) {
    const Range part = run.clippedTo(region.range);
    const Range whole{part.start.alignedUp(hugeBytes), part.end.alignedDown(hugeBytes)};
    for (Address at = whole.start; at < whole.end && left >= pages.pageBytes;
         at += pages.pageBytes) {
      const Range page = Range::sized(at, pages.pageBytes);
      if (!memory.contains(page) || index.tallyIn(page, zone.depth).bytes != 0 ||
          !target.image->read(at, contents) || !isAllZero(contents))
        continue;
      found.push_back(page);
      left -= page.size();
    }
  }
}

RangeSet findRefilled(const Zone& zone, const BlockIndex& index, const Target& target,
                      const Residency& pages, FreeMemory& result) {
  std::vector<Range> found;
  for (const Region& region : target.regions) {
    if (!region.use || region.use->huge == 0 || region.use->hugetlb ||
        !zone.memory.overlaps(region.range))
      continue;
    findRefilledPages(zone, index, target, pages, region, found);
    result.isHugeAdvised |= region.use->advisedHuge;
  }
  return RangeSet(std::move(found));
}

FreeMemory::PinnedTop findPinnedTop(const Trim& trim, const BlockIndex& index,
                                    const RangeSet& resident) {
  constexpr uint64_t kFewBlocks = 8;
  FreeMemory::PinnedTop top;
  for (const Range free : trim.released) {
    const Range above{free.end, trim.unmapped.start};
    const uint64_t bytes = resident.bytesIn(free);
    if (above.empty() || bytes <= top.bytes) continue;
    if (const Tally blocks = index.tallyIn(above, 0);
        blocks.blocks != 0 && blocks.blocks <= kFewBlocks)
      top = {bytes, above, blocks};
  }
  return top;
}

void addTrim(const Zone& zone, const Trim& trim, const BlockIndex& index, const RangeSet& resident,
             FreeMemory& result) {
  constexpr uint64_t kUsualTop = 256 * kKiB;
  result.reclaimable += (trim.released & resident).bytes();
  if (const uint64_t top = resident.bytesIn(trim.keptTop); top > kUsualTop) {
    result.tops += top;
    ++result.zonesWithTop;
  }
  const auto fast = std::ranges::find(zone.freeLists, "fast", &FreeList::name);
  if (fast != zone.freeLists.end()) result.fastChunks += fast->tally().bytes;
  if (trim.raisedMmapThreshold) result.raisedMmapThreshold = trim.raisedMmapThreshold;
  if (!trim.unmapped.empty()) result.pinnedTop = findPinnedTop(trim, index, resident);
}

// A list of whole pages is no size class.
void addSizeClasses(const Zone& zone, uint64_t pageBytes,
                    std::map<uint64_t, uint64_t>& bytesBySize) {
  for (const FreeList& list : zone.freeLists) {
    for (const FreeBin& bin : list.bins) {
      if (bin.smallest == bin.largest && bin.smallest < pageBytes)
        bytesBySize[bin.smallest] += bin.tally.bytes;
    }
  }
}

}  // namespace

FreeMemory explainFreeMemory(std::string_view allocator, const Heap& heap, const Target& target,
                             const Residency& pages) {
  FreeMemory result;
  std::map<uint64_t, uint64_t> bytesBySize;
  for (const Zone& zone : heap.zones) {
    if (zone.allocator != allocator) continue;
    const RangeSet refilled = findRefilled(zone, heap.index, target, pages, result);
    result.refilled += refilled.bytes();
    if (zone.trim)
      addTrim(zone, *zone.trim, heap.index, (zone.ownMemory() & pages.resident) - refilled, result);
    addSizeClasses(zone, pages.pageBytes, bytesBySize);
  }
  for (const auto& [slotBytes, bytes] : bytesBySize) {
    if (bytes > result.fullestClass.freeBytes) result.fullestClass = {slotBytes, bytes};
  }
  return result;
}

}  // namespace memwalk
