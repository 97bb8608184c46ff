#include "inspect/growth/census.hpp"

#include "graph/missing_roots.hpp"
#include "graph/reachability.hpp"
#include "inspect/groupings.hpp"
#include "inspect/heap_question.hpp"
#include "inspect/map_question.hpp"
#include "inspect/recorded/stack_groups.hpp"

namespace memwalk {
namespace {

Tally sumOfGroups(const CensusGroups& groups) {
  Tally sum;
  for (const auto& [key, entry] : groups) sum += entry;
  return sum;
}

CensusGroups keyed(const std::vector<Group>& groups) {
  CensusGroups result;
  for (const Group& group : groups) {
    if (group.allocated && group.blocks == 0) continue;  // a stack with nothing live
    CensusEntry& entry = result[group.key];
    entry += group;
    entry.guessed = group.guessed;
    accumulate(entry.requested, group.requested);
  }
  return result;
}

MemoryUse memoryUseOf(const Footprint& footprint) {
  return {.reserved = footprint.reserved,
          .committed = footprint.committed,
          .resident = footprint.resident,
          .swapped = footprint.swapped,
          .locked = footprint.locked};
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

CensusGroups mappingsOf(const MapReport& map, bool withHeaps) {
  CensusGroups groups;
  std::map<std::string_view, uint64_t> regions;
  for (const RegionReport& region : map.regions) ++regions[region.owner];
  for (const OwnerReport& owner : map.owners) {
    if (owner.heap && !withHeaps) continue;
    CensusEntry& entry = groups[owner.owner];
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
CensusGroups heapPartsOf(const MapReport& map) {
  CensusGroups parts;
  const auto add = [&](const std::string& key, Tally tally, MemoryUse use) -> CensusEntry& {
    use.reserved = tally.bytes;
    use.charged = use.resident;
    accumulate(use.charged, use.swapped);
    CensusEntry& entry = parts[key];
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
      used = {.resident = pages->residentUsed,
              .swapped = swapped - std::min(swapped, pages->swappedFree)};
    }
    add(owner.heap->allocator + " heap, free", owner.heap->free, free);
    add(owner.heap->allocator + " heap, in use", owner.heap->used, used).isAlsoInGroups = true;
  }
  return parts;
}

MemoryUse memoryUseOfProcess(const MapReport& map) {
  MemoryUse use = memoryUseOf(map.total);
  for (const OwnerReport& owner : map.owners)
    accumulate(use.charged, memoryUseOfOwner(owner).charged);
  return use;
}

std::optional<Census> censusOfMap(const MapReport& map, std::string_view by) {
  if (by != kByMapping) return std::nullopt;
  Census census{map};
  census.total = {map.regions.size(), map.total.reserved};
  census.groups = mappingsOf(map, true);
  census.memory = memoryUseOfProcess(map);
  uint64_t listedBytes = 0;
  for (const RegionReport& region : map.regions) listedBytes += region.reserved;
  census.isCut = std::min(listedBytes, sumOfGroups(census.groups).bytes) < map.total.reserved;
  return census;
}

std::optional<Census> censusOfHeap(const HeapReport& heap, std::string_view by) {
  Census census{heap};
  census.total = heap.used;
  if (by == heap.by) {
    census.groups = keyed(heap.groups);
    census.isCut = heap.used && sumOfGroups(census.groups).blocks < heap.used->blocks;
  } else if (by == "zone") {
    for (const ZoneReport& zone : heap.zones)
      census.groups[zone.name] += zone.used - Tally{0, zone.lent};
  } else {
    return std::nullopt;
  }
  return census;
}

std::optional<Census> censusOfLeaks(const LeaksReport& leaks, std::string_view by) {
  if (by != leaks.by && by != "stack") return std::nullopt;
  Census census{leaks};
  if (!leaks.definite || !leaks.indirect) return census;
  census.total = *leaks.definite + *leaks.indirect;
  for (const LeakGroup& group : leaks.groups) {
    if (group.kind != "definite" && group.kind != "indirect") continue;
    const bool isByType = by == "type" && group.type;
    CensusEntry& entry = census.groups[by == "stack" ? keyOfStack(group.stack)
                                       : isByType    ? *group.type
                                                     : std::to_string(group.blockBytes)];
    entry += group;
    entry.guessed = entry.guessed || (isByType && group.guessed);
  }
  census.isCut = sumOfGroups(census.groups).blocks < census.total->blocks;
  return census;
}

void countLost(const Subject& subject, Grouping& grouping, Census& census) {
  Tally& lost = census.lost.emplace();
  if (!grouping.keyOf) {
    if (const auto group = census.groups.find("lost"); group != census.groups.end())
      lost = group->second.lost = group->second;
    return;
  }
  const Roots roots = findRoots(subject.target, subject.heap);
  BlockIndex::Cursor cursor(subject.heap.index);
  for (const Leak& leak :
       findLeaks(subject.target, subject.heap.index, roots, subject.stacks.get())) {
    if (leak.kind != LeakKind::Definite && leak.kind != LeakKind::Indirect) continue;
    const Block block = cursor.seek(leak.block);
    census.groups[grouping.keyOf(block)].lost.add(block.bytes);
    lost.add(block.bytes);
  }
  const Caveats doubts = describeMissingRoots(subject.target, subject.heap, lost.blocks != 0);
  // These say again, and more gravely, what the grouping said of the gaps.
  const Caveats gaps = describeGaps(subject.target, subject.heap);
  for (const std::string& gap : gaps.warnings) std::erase(grouping.caveats.warnings, gap);
  grouping.caveats.merge(doubts);
}

void addOutside(CensusGroups groups, Census& census) {
  if (census.outside) groups.merge(*census.outside);
  census.outside = std::move(groups);
}

Census countBlocks(const Subject& subject, const CensusQuestion& question) {
  Grouping grouping = groupBlocks(subject, question.by);
  Census census{{}, question.by};
  if (grouping.mappings) {
    for (Group& group : *grouping.mappings) group.key.insert(0, "mapped by ");
    CensusGroups& mapped = census.outside.emplace(keyed(*grouping.mappings));
    for (auto& [key, entry] : mapped) entry.memory = MemoryUse{.reserved = entry.bytes};
  }
  if (!subject.isHeapUnknown()) {
    census.groups = keyed(grouping.groups);
    census.total = subject.isRecording() ? sumOfGroups(census.groups) : subject.heap.used();
    if (question.findsLost) countLost(subject, grouping, census);
  }
  static_cast<ReportHeader&>(census) = headerFor(subject, grouping.caveats);
  return census;
}

}  // namespace

MemoryUse& MemoryUse::operator+=(const MemoryUse& other) {
  for (const auto figure :
       {&MemoryUse::reserved, &MemoryUse::committed, &MemoryUse::resident, &MemoryUse::swapped,
        &MemoryUse::charged, &MemoryUse::locked, &MemoryUse::regions}) {
    accumulate(this->*figure, other.*figure);
  }
  return *this;
}

std::vector<std::string> censusGroupingNames() {
  std::vector<std::string> names = groupingNames();
  names.emplace_back(kByMapping);
  return names;
}

void CensusQuestion::stateNeeds(SubjectOptions& options) const {
  if (by != kByMapping) HeapQuestion{.by = by.empty() ? "stack" : by}.stateNeeds(options);
  options.copy.sharedMemory = by != kByMapping && (findsLost || options.copy.sharedMemory);
  options.copy.detail = Detail::Smaps;
}

Census CensusQuestion::answer(const Subject& subject) const {
  if (by.empty())
    return CensusQuestion{subject.stacks ? "stack" : "type", findsLost}.answer(subject);
  if (subject.isRecording()) return countBlocks(subject, *this);
  MapReport map = answerMap(subject);
  std::optional<Census> ofMap = censusOfMap(map, by);
  Census census = ofMap ? std::move(*ofMap) : countBlocks(subject, *this);
  if (by != kByMapping) {
    addOutside(mappingsOf(map, false), census);
    addOutside(heapPartsOf(map), census);
  }
  census.memory.emplace(memoryUseOfProcess(map)).regions = subject.target.countMappings();
  census.owners = std::move(map.owners);
  census.by = by;
  return census;
}

std::optional<Census> censusOf(const Report& report, std::string_view by) {
  if (const auto* heap = std::get_if<HeapReport>(&report)) return censusOfHeap(*heap, by);
  if (const auto* map = std::get_if<MapReport>(&report)) return censusOfMap(*map, by);
  if (const auto* leaks = std::get_if<LeaksReport>(&report)) return censusOfLeaks(*leaks, by);
  return std::nullopt;
}

}  // namespace memwalk
