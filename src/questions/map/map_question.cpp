#include "questions/map/map_question.hpp"

#include <algorithm>
#include <map>

#include "analysis/report_header.hpp"
#include "base/error.hpp"
#include "graph/missing_roots.hpp"
#include "questions/map/kernel_rows.hpp"
#include "recording/recording_source.hpp"
#include "space/footprints.hpp"
#include "space/heap_pages.hpp"
#include "target/live/outline.hpp"
#include "target/live/process_memory.hpp"

namespace memwalk {
namespace {

std::string permissionsOf(const Region& region) {
  return {region.readable ? 'r' : '-', region.writable ? 'w' : '-', region.executable ? 'x' : '-',
          region.shared ? 's' : 'p'};
}

OwnerHeap describeHeap(const Zone& zone, const Heap& heap, const Residency* residency,
                       const Footprint& footprint) {
  OwnerHeap result{zone.allocator, zone.ownUsed(), zone.free(), zone.managed};
  if (!residency || !footprint.resident) return result;
  result.pages = fittedTo(*footprint.resident, measureZone(zone, heap.index, *residency));
  return result;
}

// A pool that has declared no ranges cuts a mapping into as many pieces as it has chunks. A
// mapping with too many pieces gets one row for each owner.
void mergeExcessPieces(std::span<const Holding> holdings, std::vector<RegionReport>& rows) {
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

MapReport buildMap(ReportHeader header, const Target& target, const Ownership& ownership,
                   const Analysis* analysis) {
  MapReport report{std::move(header)};
  if (target.kernelMemory) report.kernel = sumKernelMemory(*target.kernelMemory);
  if (target.forkParent) report.forkedFrom = target.forkParent->pid;
  const auto& [owners, holdings] = ownership;
  const std::vector<Footprint> footprints = measureHoldings(target, holdings);
  report.owners.resize(owners.size());
  for (size_t i = 0; i < holdings.size(); ++i) {
    const auto& [range, region, owner] = holdings[i];
    report.total += footprints[i];
    report.owners[owner] += footprints[i];
    report.regions.push_back(
        {footprints[i], range.start, permissionsOf(*region), region->name, owners[owner].name});
  }

  mergeExcessPieces(holdings, report.regions);

  for (size_t i = 0; i < owners.size(); ++i) {
    OwnerReport& owner = report.owners[i];
    owner.owner = owners[i].name;
    owner.kind = owners[i].kind;
    if (owners[i].zone)
      owner.heap = describeHeap(analysis->heap().zones[*owners[i].zone], analysis->heap(),
                                analysis->residency(), owner);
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

MapReport answerMap(const Analysis& analysis) {
  const Target& target = analysis.target();
  const Heap& heap = analysis.heap();
  Caveats caveats = describeGaps(target, heap);
  if (!target.knowsUse()) {
    caveats.warn(
        "A core does not say what was committed, resident, dirty or swapped, and may hold pages "
        "that were never touched. memwalk snapshot records all that.");
  }
  return buildMap(headerFor(analysis, caveats), target, analysis.ownership(), &analysis);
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
  return buildMap(headerFor(outline, caveats), outline,
                  memory ? findOwners({outline, *memory}, nullptr) : findOwnersByName(outline),
                  nullptr);
}

}  // namespace memwalk
