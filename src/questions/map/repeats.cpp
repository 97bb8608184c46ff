#include "questions/map/repeats.hpp"

#include "base/saturating.hpp"
#include "space/heap_pages.hpp"
#include "space/ownership.hpp"

namespace memwalk {
namespace {

// `rows` are the parts of `region`. A figure of the kernel's was shared out among them by estimate,
// so what one row cannot give is taken from the others.
void subtractPages(const RangeSet& pages, uint64_t most, Footprint::Figure Footprint::*figure,
                   const Region& region, std::span<RegionReport> rows) {
  uint64_t left = std::min(most, pages.bytesIn(region.range));
  const auto take = [&](RegionReport& row, uint64_t wanted) {
    Footprint::Figure& value = row.*figure;
    if (!value) return;
    const uint64_t taken = std::min({wanted, left, *value});
    *value -= taken;
    left -= taken;
  };
  for (RegionReport& row : rows) take(row, pages.bytesIn(Range::sized(row.address, row.reserved)));
  for (RegionReport& row : rows) take(row, left);
}

void subtractFromRegion(const RepeatedPages& repeated, const Region& region,
                        std::span<RegionReport> rows) {
  if (!region.use || !region.use->sharing) return;
  // Before Linux 6.7 the zero page looks shared too, though it is in none of these figures.
  const uint64_t shared = minus(region.use->resident, region.use->sharing->privateBytes);
  const auto subtract = [&](const RangeSet& pages, Footprint::Figure Footprint::*figure) {
    subtractPages(pages, shared, figure, region, rows);
  };
  for (const auto figure :
       {&Footprint::resident, &Footprint::sharedBytes, &Footprint::huge, &Footprint::locked})
    subtract(repeated.all, figure);
  subtract(repeated.inherited, &Footprint::anonymous);
  subtract(repeated.inherited, &Footprint::copyOnWrite);
  subtract(region.shared ? repeated.all : repeated.inherited, &Footprint::dirty);

  // Shared memory is committed once: all of it as it is made, or else page by page.
  if (!region.shared || !region.isSharedMemory()) return;
  uint64_t committed = 0;
  for (const RegionReport& row : rows) committed += row.committed.value_or(0);
  subtractPages(committed == region.range.size() ? repeated.objects : repeated.all, committed,
                &Footprint::committed, region, rows);
}

void sumRegionsByOwner(MapReport& map) {
  std::map<std::string_view, Footprint> sums;
  map.total = {};
  for (const RegionReport& row : map.regions) {
    sums[row.owner] += row;
    map.total += row;
  }
  for (OwnerReport& owner : map.owners)
    static_cast<Footprint&>(owner) = std::exchange(sums[owner.owner], {});
}

void subtractFromHeaps(const RepeatedPages& repeated, const Analysis& analysis, MapReport& map) {
  const Heap& heap = analysis.heap();
  std::vector<Tally> blocksByZone(heap.zones.size());
  forEachRepeatedBlock(heap.index, repeated,
                       [&](const Block& block, Tally part) { blocksByZone[block.zone] += part; });
  Residency pages = *analysis.residency();
  pages.resident = pages.resident - repeated.all;
  pages.anonymous = pages.anonymous - repeated.all;

  for (const auto& owner : analysis.ownership().owners) {
    const auto row = std::ranges::find(map.owners, owner.name, &OwnerReport::owner);
    if (!owner.zone || row == map.owners.end() || !row->heap || !row->heap->pages) continue;
    row->heap->used = reducedBy(row->heap->used, blocksByZone[*owner.zone]);
    HeapPages once = fittedTo(row->resident.value_or(0),
                              measureZone(heap.zones[*owner.zone], heap.index, pages));
    once.returnedFree = row->heap->pages->returnedFree;
    row->heap->pages = std::move(once);
  }
}

}  // namespace

void leaveOutRepeats(const RepeatedPages& repeated, const Target& target, const Analysis* analysis,
                     MapReport& map) {
  std::span<RegionReport> rest = map.regions;
  for (const Region& region : target.regions) {
    size_t count = 0;
    while (count < rest.size() && rest[count].address < region.range.end) ++count;
    subtractFromRegion(repeated, region, rest.first(count));
    rest = rest.subspan(count);
  }
  sumRegionsByOwner(map);
  if (analysis != nullptr && analysis->residency() != nullptr && !repeated.all.empty())
    subtractFromHeaps(repeated, *analysis, map);
}

void forEachRepeatedBlock(const BlockIndex& index, const RepeatedPages& repeated,
                          const std::function<void(const Block&, Tally)>& visit) {
  index.forEach(0, index.size(), [&](const Block& block) {
    const uint64_t bytes = std::min(block.bytes, repeated.all.bytesIn(block.range));
    if (bytes != 0) visit(block, {bytes == block.bytes ? 1U : 0U, bytes});
  });
}

}  // namespace memwalk
