#include "questions/heap/heap_question.hpp"

#include "analysis/crash/damage_diagnosis.hpp"
#include "analysis/groupings.hpp"
#include "analysis/report_header.hpp"
#include "analysis/stack_groups.hpp"
#include "base/saturating.hpp"
#include "questions/heap/object_graph.hpp"
#include "questions/heap/recorded_history.hpp"
#include "space/heap_pages.hpp"

namespace memwalk {
namespace {

FreeListReport describeList(const FreeList& list, bool withBins) {
  FreeListReport report{list.tally(), list.name};
  if (withBins) report.bins.emplace();
  for (const FreeBin& bin : list.bins) {
    report.largest = std::max(report.largest, bin.largest);
    if (withBins) report.bins->push_back({bin.tally, bin.smallest, bin.largest, bin.thread});
  }
  return report;
}

ZoneReport describeZone(const Zone& zone, bool withBins) {
  ZoneReport report{.allocator = zone.allocator,
                    .name = zone.name,
                    .bytes = zone.memory.bytes(),
                    .used = zone.used,
                    .free = zone.free(),
                    .unread = zone.unreadBytes,
                    .lent = zone.lentBytes};
  report.overhead = minus(report.bytes, report.used.bytes + report.free.bytes + report.unread);
  for (const FreeList& list : zone.freeLists)
    report.freeLists.push_back(describeList(list, withBins));
  return report;
}

// Used and free blocks together, in address order.
void streamBlocks(const Heap& heap, bool freeOnly,
                  const std::function<bool(const BlockRow&)>& visit) {
  std::span<const FreeBlock> free = heap.freeBlocks;
  const auto visitFreeBefore = [&](Address end) {
    for (; !free.empty() && free.front().range.start < end; free = free.subspan(1)) {
      const auto& [range, zone, list] = free.front();
      if (!visit({range.start, range.size(), heap.zones[zone].name,
                  heap.zones[zone].freeLists[list].name})) {
        return false;
      }
    }
    return true;
  };
  BlockIndex::Cursor cursor(heap.index);
  for (BlockNumber number = 0; number < heap.index.size() && !freeOnly; ++number) {
    const Block block = cursor.seek(number);
    if (!visitFreeBefore(block.range.start) ||
        !visit(
            {block.range.start, block.range.size(), heap.zones[block.zone].name, std::nullopt})) {
      return;
    }
  }
  visitFreeBefore(kAllAddresses.end);
}

}  // namespace

void HeapQuestion::stateNeeds(AnalysisOptions& options) const {
  const bool usesStacks = by == "stack" || by.empty();
  options.copy.sharedMemory = followsPointers(by) || usesStacks || withGraph;
  options.recordsStacks = usesStacks;
  options.acceptsRecording = usesStacks && !freeLists && !blocks && !withGraph;
  options.walk.listFreeBlocks = blocks;
}

HeapReport HeapQuestion::answer(const std::shared_ptr<const Analysis>& analysis) const {
  const Heap& heap = analysis->heap();
  const std::string key = !by.empty() ? by : analysis->stacks() ? "stack" : "retainer";
  Grouping grouping = groupBlocks(*analysis, key);
  HeapReport report{headerFor(*analysis, grouping.caveats)};
  report.by = key;
  report.mappings = std::move(grouping.mappings);
  if (analysis->isRecording()) {
    report.groups = std::move(grouping.groups);
    for (Tally& used = report.used.emplace(); const Group& group : report.groups) used += group;
    addHistory(*analysis->recorded(), report);
    return report;
  }
  if (withGraph) report.graph = makeObjectGraph(analysis);
  if (blocks) {
    report.blocks = [analysis, freeOnly = freeLists](const auto& visit) {
      streamBlocks(analysis->heap(), freeOnly, visit);
    };
  }
  if (analysis->isHeapUnknown()) return report;

  report.damage = diagnoseDamage(*analysis);
  if (withContents) addOverwrittenBytes(*analysis, report.damage);
  Tally free;
  uint64_t largest = 0;
  report.managed.emplace();
  const Residency* residency = analysis->residency();
  for (const Zone& zone : heap.zones) {
    report.zones.push_back(describeZone(zone, freeLists));
    free += report.zones.back().free;
    if (zone.managed) *report.managed += zone.ownUsed();
    if (residency != nullptr) report.zones.back().pages = measureZone(zone, heap.index, *residency);
    accumulate(report.pages, report.zones.back().pages);
    for (const FreeListReport& list : report.zones.back().freeLists)
      largest = std::max(largest, list.largest);
  }
  report.used = heap.used();
  report.free = free;
  if (report.pages) report.reclaimable = report.pages->reclaimable;
  report.largestFree = largest;
  report.fragmentation = fragmentationOf(free, largest);
  if (isSampled(*analysis) && key != "stack") report.origins = findOrigins(*analysis, grouping);
  report.groups = std::move(grouping.groups);
  report.retainers = std::move(grouping.retainers);
  if (analysis->recorded() != nullptr) addHistory(*analysis->recorded(), report);
  for (Group& group : report.groups) {
    if (withContents && key == "type" && group.example)
      group.contents = sampleContents(*analysis, *group.example);
  }
  return report;
}

}  // namespace memwalk
