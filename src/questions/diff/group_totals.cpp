#include "questions/diff/group_totals.hpp"

#include "analysis/groupings.hpp"
#include "analysis/holder_groups.hpp"
#include "analysis/report_header.hpp"
#include "analysis/stack_groups.hpp"
#include "base/error.hpp"
#include "base/saturating.hpp"
#include "graph/reachability.hpp"
#include "questions/heap/heap_question.hpp"
#include "questions/leaks/leaks_report.hpp"
#include "questions/map/kernel_rows.hpp"
#include "questions/map/map_question.hpp"

namespace memwalk {
namespace {

Tally sumOfGroups(const GroupTotals& groups) {
  Tally sum;
  for (const auto& [key, entry] : groups) sum += entry;
  return sum;
}

GroupTotals keyed(const std::vector<Group>& groups) {
  GroupTotals result;
  for (const Group& group : groups) {
    if (group.allocated && group.blocks == 0) continue;  // a stack with nothing live
    GroupTotal& entry = result[group.key];
    entry += group;
    entry.guessed = group.isKeyGuessed();
    accumulate(entry.requested, group.requested);
  }
  return result;
}

MemoryUse memoryUseOf(const Footprint& footprint) {
  return {.reserved = footprint.reserved,
          .committed = footprint.committed,
          .resident = footprint.resident,
          .swapped = footprint.swapped,
          .locked = footprint.locked,
          .own = footprint.copyOnWrite ? footprint.own() : std::nullopt};
}

MemoryUse memoryUseOfOwner(const OwnerReport& owner) {
  MemoryUse use = memoryUseOf(owner);
  // Shared memory that is mapped twice takes RAM once.
  use.charged = owner.kind == "file" || owner.kind == "code" ? owner.anonymous
                : owner.kind == "shared"                     ? owner.proportional
                                                             : owner.resident;
  accumulate(use.charged, owner.swapped);
  return use;
}

GroupTotals mappingsOf(const MapReport& map, bool withHeaps) {
  GroupTotals groups;
  std::map<std::string_view, uint64_t> regions;
  for (const RegionReport& region : map.regions) ++regions[region.owner];
  for (const OwnerReport& owner : map.owners) {
    if (owner.heap && !withHeaps) continue;
    GroupTotal& entry = groups[owner.owner];
    entry.bytes += owner.reserved;
    entry.blocks = regions[owner.owner];
    MemoryUse& use = entry.memory ? *entry.memory : entry.memory.emplace();
    use += memoryUseOfOwner(owner);
    // A zone's regions may be pieces of one of the kernel's mappings.
    if (!owner.heap) use.regions = entry.blocks;
  }
  return groups;
}

// A heap can take more and more RAM while its blocks in use stay the same: its free space may grow,
// or a large block may be written a little at a time.
GroupTotals heapPartsOf(const MapReport& map) {
  GroupTotals parts;
  const auto add = [&](const std::string& key, Tally tally, MemoryUse use) -> GroupTotal& {
    use.reserved = tally.bytes;
    use.charged = use.resident;
    accumulate(use.charged, use.swapped);
    GroupTotal& entry = parts[key];
    entry += tally;
    accumulate(entry.memory, std::optional(use));
    return entry;
  };
  for (const OwnerReport& owner : map.owners) {
    if (!owner.heap) continue;
    MemoryUse free;
    MemoryUse used;
    if (const std::optional<HeapPages>& pages = owner.heap->pages) {
      const uint64_t swapped = owner.swapped.value_or(0);
      free = {.resident = pages->residentFree, .swapped = pages->swappedFree};
      used = {.resident = pages->residentUsed, .swapped = minus(swapped, pages->swappedFree)};
    }
    add(owner.heap->allocator + " heap, free", owner.heap->free, free);
    add(owner.heap->allocator + " heap, in use", owner.heap->used, used).isAlsoInGroups = true;
  }
  return parts;
}

// Parts under 1 MiB are left out, as a few pages come and go in any process.
GroupTotals kernelPartsOf(const MapReport& map) {
  GroupTotals parts;
  for (const KernelReport& row : map.kernel.value_or(std::vector<KernelReport>())) {
    if (row.bytes >= kMiB)
      parts[fmt::format("kernel: {}", labelOf(row.what))].memory =
          MemoryUse{.reserved = 0, .resident = row.bytes, .swapped = 0, .charged = row.bytes};
  }
  return parts;
}

MemoryUse memoryUseOfProcess(const MapReport& map) {
  MemoryUse use = memoryUseOf(map.total);
  for (const OwnerReport& owner : map.owners)
    accumulate(use.charged, memoryUseOfOwner(owner).charged);
  return use;
}

std::optional<MemoryTotals> totalsOfMap(const MapReport& map, std::string_view by) {
  if (by != kByMapping) return std::nullopt;
  MemoryTotals totals{map};
  totals.total = {map.regions.size(), map.total.reserved};
  totals.groups = mappingsOf(map, true);
  totals.memory = memoryUseOfProcess(map);
  if (map.kernel) totals.outside = kernelPartsOf(map);
  uint64_t listedBytes = 0;
  for (const RegionReport& region : map.regions) listedBytes += region.reserved;
  totals.isCut = std::min(listedBytes, sumOfGroups(totals.groups).bytes) < map.total.reserved;
  return totals;
}

std::optional<MemoryTotals> totalsOfHeap(const HeapReport& heap, std::string_view by) {
  MemoryTotals totals{heap};
  totals.total = heap.used;
  if (by == heap.by) {
    totals.groups = keyed(heap.groups);
    totals.isCut = heap.used && sumOfGroups(totals.groups).blocks < heap.used->blocks;
  } else if (by == "zone") {
    for (const ZoneReport& zone : heap.zones)
      totals.groups[zone.name] += zone.used - Tally{0, zone.lent};
  } else {
    return std::nullopt;
  }
  return totals;
}

std::optional<MemoryTotals> totalsOfLeaks(const LeaksReport& leaks, std::string_view by) {
  if (by != leaks.by && by != "stack") return std::nullopt;
  MemoryTotals totals{leaks};
  if (!leaks.definite || !leaks.indirect) return totals;
  totals.total = leaks.lost();
  for (const LeakGroup& group : leaks.groups) {
    if (group.kind != "definite" && group.kind != "indirect") continue;
    const bool isByType = by == "type" && group.type;
    GroupTotal& entry = totals.groups[by == "stack" ? keyOfStack(group.stack.frames())
                                      : isByType    ? *group.type
                                                    : std::to_string(group.blockBytes)];
    entry += group;
    entry.guessed = entry.guessed || (isByType && group.guessed);
  }
  totals.isCut = sumOfGroups(totals.groups).blocks < totals.total->blocks;
  return totals;
}

void countLost(const Analysis& analysis, Grouping& grouping, MemoryTotals& totals) {
  Tally& lost = totals.lost.emplace();
  BlockIndex::Cursor cursor(analysis.heap().index);
  for (const Leak& leak : analysis.reachability().leaks) {
    if (leak.kind != LeakKind::Definite && leak.kind != LeakKind::Indirect) continue;
    const Block block = cursor.seek(leak.block);
    totals.groups[grouping.keyOf(block)].lost.add(block.bytes);
    lost.add(block.bytes);
  }
  grouping.caveats.merge(analysis.reachability().caveats);
}

void addOutside(GroupTotals groups, MemoryTotals& totals) {
  if (totals.outside) groups.merge(*totals.outside);
  totals.outside = std::move(groups);
}

}  // namespace

MemoryUse& MemoryUse::operator+=(const MemoryUse& other) {
  for (const auto figure :
       {&MemoryUse::reserved, &MemoryUse::committed, &MemoryUse::resident, &MemoryUse::swapped,
        &MemoryUse::charged, &MemoryUse::locked, &MemoryUse::regions, &MemoryUse::own}) {
    accumulate(this->*figure, other.*figure);
  }
  return *this;
}

std::vector<std::string> totalsGroupingNames() {
  std::vector<std::string> names = groupingNames();
  names.emplace_back(kByMapping);
  return names;
}

void TotalsQuestion::stateNeeds(AnalysisOptions& options) const {
  if (by != kByMapping) HeapQuestion{.by = by.empty() ? "stack" : by}.stateNeeds(options);
  options.copy.sharedMemory = by != kByMapping && (findsLost || options.copy.sharedMemory);
  options.copy.detail = Detail::Smaps;
}

std::string TotalsQuestion::groupingFor(const Analysis& analysis) const {
  if (!by.empty()) return by;
  // Exact figures are better to compare than estimates.
  const bool hasStacks = analysis.stacks() && (analysis.isRecording() || !isSampled(analysis));
  return hasStacks ? "stack" : hasNamedHolders(analysis) ? "holder" : "type";
}

MemoryTotals TotalsQuestion::countBlocks(const Analysis& analysis) const {
  Grouping grouping = groupBlocks(analysis, by);
  MemoryTotals totals{{}, by};
  if (grouping.mappings) {
    for (Group& group : *grouping.mappings) group.key.insert(0, "mapped by ");
    GroupTotals& mapped = totals.outside.emplace(keyed(*grouping.mappings));
    for (auto& [key, entry] : mapped) entry.memory = MemoryUse{.reserved = entry.bytes};
  }
  if (!analysis.isHeapUnknown()) {
    totals.groups = keyed(grouping.groups);
    totals.total = analysis.isRecording() ? sumOfGroups(totals.groups) : analysis.heap().used();
    if (findsLost) countLost(analysis, grouping, totals);
  }
  static_cast<ReportHeader&>(totals) = headerFor(analysis, grouping.caveats);
  return totals;
}

MemoryTotals TotalsQuestion::withMap(MemoryTotals blocks, MapReport map) const {
  MemoryTotals totals = totalsOfMap(map, by).value_or(std::move(blocks));
  if (by != kByMapping) {
    addOutside(mappingsOf(map, false), totals);
    addOutside(heapPartsOf(map), totals);
    addOutside(kernelPartsOf(map), totals);
  }
  totals.memory = memoryUseOfProcess(map);
  totals.owners = std::move(map.owners);
  totals.by = by;
  return totals;
}

MemoryTotals TotalsQuestion::answer(const Analysis& analysis) const {
  if (by.empty()) return TotalsQuestion{groupingFor(analysis), findsLost}.answer(analysis);
  if (analysis.isRecording()) return countBlocks(analysis);
  MemoryTotals totals =
      withMap(by == kByMapping ? MemoryTotals() : countBlocks(analysis), answerMap(analysis));
  if (totals.memory) totals.memory->regions = analysis.target().countMappings();
  return totals;
}

std::optional<MemoryTotals> totalsOf(const Report& report, std::string_view by) {
  if (const auto* heap = report.as<HeapReport>()) return totalsOfHeap(*heap, by);
  if (const auto* map = report.as<MapReport>()) return totalsOfMap(*map, by);
  if (const auto* leaks = report.as<LeaksReport>()) return totalsOfLeaks(*leaks, by);
  return std::nullopt;
}

}  // namespace memwalk
