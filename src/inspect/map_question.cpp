#include "inspect/map_question.hpp"

#include <algorithm>
#include <map>

#include "graph/missing_roots.hpp"
#include "space/footprints.hpp"
#include "space/heap_pages.hpp"
#include "stacks/recording_source.hpp"
#include "target/live/process_memory.hpp"

namespace memwalk {
namespace {

std::string permissionsOf(const Region& region) {
  return {region.readable ? 'r' : '-', region.writable ? 'w' : '-', region.executable ? 'x' : '-',
          region.shared ? 's' : 'p'};
}

OwnerHeap describeHeap(const Zone& zone, const Heap& heap,
                       const std::optional<Residency>& residency, const Footprint& footprint) {
  OwnerHeap result{zone.allocator, zone.ownUsed(), zone.free(), zone.managed};
  if (!residency || !footprint.resident) return result;
  // The kernel's figure for the owner is the one that has to add up.
  HeapPages& pages = result.pages.emplace(measureZone(zone, heap.index, *residency));
  pages.residentUsed = std::min(pages.residentUsed, *footprint.resident);
  pages.residentFree = std::min(pages.residentFree, *footprint.resident - pages.residentUsed);
  pages.residentBookkeeping = *footprint.resident - pages.residentUsed - pages.residentFree;
  return result;
}

// A pool that has declared no ranges cuts a mapping into as many pieces as it has chunks.
void sumUpShreddedRegions(std::span<const Holding> holdings, std::vector<RegionReport>& rows) {
  constexpr size_t kMostPieces = 4096;
  std::vector<RegionReport> kept;
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    while (end < rows.size() && holdings[end].region == holdings[first].region) ++end;
    std::map<size_t, size_t> rowOfOwner;
    for (size_t i = first; i < end; ++i) {
      const auto [row, isNew] = rowOfOwner.try_emplace(holdings[i].owner, kept.size());
      if (isNew || end - first <= kMostPieces) {
        kept.push_back(std::move(rows[i]));
      } else {
        kept[row->second] += rows[i];
      }
    }
  }
  rows = std::move(kept);
}

MapReport buildMap(ReportHeader header, const Target& target, const Memory* memory,
                   const Heap* heap) {
  MapReport report{std::move(header)};
  const auto [owners, holdings] = findOwners(target, memory, heap);
  const std::vector<Footprint> footprints = measureHoldings(target, holdings);
  report.owners.resize(owners.size());
  for (size_t i = 0; i < holdings.size(); ++i) {
    const auto& [range, region, owner] = holdings[i];
    report.total += footprints[i];
    report.owners[owner] += footprints[i];
    report.regions.push_back(
        {footprints[i], range.start, permissionsOf(*region), region->name, owners[owner].name});
  }

  sumUpShreddedRegions(holdings, report.regions);

  std::optional<Residency> residency;
  if (target.pages) residency.emplace(*target.pages, target.regions);
  for (size_t i = 0; i < owners.size(); ++i) {
    OwnerReport& owner = report.owners[i];
    owner.owner = owners[i].name;
    owner.kind = owners[i].kind;
    if (owners[i].zone)
      owner.heap = describeHeap(heap->zones[*owners[i].zone], *heap, residency, owner);
  }
  std::erase_if(report.owners, [](const OwnerReport& owner) { return owner.reserved == 0; });
  std::stable_sort(report.owners.begin(), report.owners.end(),
                   [](const OwnerReport& a, const OwnerReport& b) {
                     return std::tie(a.resident, a.dumped, a.reserved) >
                            std::tie(b.resident, b.dumped, b.reserved);
                   });
  return report;
}

}  // namespace

MapReport answerMap(const Subject& subject) {
  const Target& target = subject.target;
  const Heap& heap = subject.heap;
  Caveats caveats = describeGaps(target, heap);
  if (!target.knowsUse()) {
    caveats.warn(
        "A core does not say what was committed, resident, dirty or swapped, and may hold pages "
        "that were never touched. memwalk snapshot records all that.");
  }
  return buildMap(headerFor(subject, caveats), target, &*target.image, &heap);
}

MapReport answerMapFromOutside(const Target& outline) {
  std::optional<ProcessMemory> memory;
  try {
    memory.emplace(requireLivingThread(outline.pid), outline);
  } catch (const Error&) {
    // Reading memory takes more permission than reading its map. Stacks then go unrecognised.
  }
  Caveats caveats;
  if (memory) warnIfRecordingStopped(outline, *memory, caveats);
  return buildMap(headerFor(outline, caveats), outline, memory ? &*memory : nullptr, nullptr);
}

}  // namespace memwalk
