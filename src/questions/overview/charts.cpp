#include "questions/overview/charts.hpp"

#include <bit>

#include "analysis/groupings.hpp"
#include "base/page_size.hpp"
#include "base/saturating.hpp"
#include "space/residency.hpp"

namespace memwalk {
namespace {

// Anything at all is one eighth, and only everything is eight.
char eighths(uint64_t part, uint64_t whole) {
  const uint64_t nearest = (8 * part + whole / 2) / whole;
  return static_cast<char>('0' + (part == 0       ? 0
                                  : part >= whole ? 8
                                                  : std::clamp<uint64_t>(nearest, 1, 7)));
}

PageMap mapPages(const Zone& zone, const BlockIndex& index, const Residency* pages,
                 uint64_t pagesPerCell) {
  const uint64_t cellBytes = pagesPerCell * kSmallestPageBytes;
  PageMap map{zone.allocator + " " + zone.name, pagesPerCell};
  if (pages) map.resident.emplace();
  // A full page is no less full for its blocks' headers.
  constexpr uint64_t kLargestHeader = 16;
  const Tally all = zone.used + zone.free();
  const uint64_t overhead = minus(zone.memory.bytes(), all.bytes);
  const uint64_t headerBytes =
      std::min(kLargestHeader, overhead / std::max<uint64_t>(all.blocks, 1));
  uint64_t filled = 0;
  uint64_t used = 0;
  uint64_t resident = 0;
  const auto endCell = [&] {
    map.used += eighths(std::exchange(used, 0), filled);
    if (pages) *map.resident += eighths(std::exchange(resident, 0), filled);
    filled = 0;
  };
  for (Range rest : zone.ownMemory()) {
    while (!rest.empty()) {
      const Range part = rest.clippedTo(Range::sized(rest.start, cellBytes - filled));
      const Tally inUse = index.tallyIn(part, zone.depth);
      used += inUse.bytes + inUse.blocks * headerBytes;
      resident += pages ? pages->resident.bytesIn(part) : 0;
      rest.start = part.end;
      if ((filled += part.size()) == cellBytes) endCell();
    }
  }
  if (filled != 0) endCell();
  return map;
}

std::vector<PageMap> mapLargestZones(const Analysis& analysis) {
  constexpr size_t kMostZones = 16;
  constexpr uint64_t kMostCells = 256 * kKiB;
  std::vector<std::pair<uint64_t, const Zone*>> zones;
  for (const Zone& zone : analysis.heap().zones) {
    if (const uint64_t bytes = zone.ownMemory().bytes(); bytes != 0)
      zones.emplace_back(bytes, &zone);
  }
  std::stable_sort(zones.begin(), zones.end(), [](auto a, auto b) { return a.first > b.first; });
  zones.resize(std::min(zones.size(), kMostZones));
  std::vector<PageMap> maps;
  maps.reserve(zones.size());
  const uint64_t cellsEach = kMostCells / std::max<size_t>(zones.size(), 2);
  for (const auto& [bytes, zone] : zones)
    maps.push_back(mapPages(*zone, analysis.heap().index, analysis.residency(),
                            std::bit_ceil(bytes / kSmallestPageBytes / cellsEach + 1)));
  return maps;
}

}  // namespace

OverviewCharts makeCharts(const Analysis& analysis) {
  constexpr uint64_t kFinestShare = 2000;
  OverviewCharts charts{mapLargestZones(analysis),
                        analysis.whyNoGraph() == nullptr
                            ? groupBlocks(analysis, "retainer").retainers.value()
                            : std::vector<RetainerRow>(),
                        groupBlocks(analysis, "type").groups};
  const uint64_t leastBytes = analysis.heap().used().bytes / kFinestShare;
  std::erase_if(charts.retainers, [&](const RetainerRow& row) { return row.bytes < leastBytes; });
  if (analysis.stacks()) charts.stacks = groupBlocks(analysis, "stack").groups;
  return charts;
}

}  // namespace memwalk
