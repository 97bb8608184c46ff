#include "inspect/heap_question.hpp"

#include "inspect/groupings.hpp"
#include "inspect/object_graph.hpp"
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
  report.overhead =
      report.bytes - std::min(report.bytes, report.used.bytes + report.free.bytes + report.unread);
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

void HeapQuestion::stateNeeds(SubjectOptions& options) const {
  const bool usesStacks = by == "stack" || by.empty();
  options.copy.sharedMemory = followsPointers(by) || usesStacks || withGraph;
  options.recordsStacks = usesStacks;
  options.acceptsRecording = usesStacks && !freeLists && !blocks && !withGraph;
  options.walk.listFreeBlocks = blocks;
}

HeapReport HeapQuestion::answer(const std::shared_ptr<const Subject>& subject) const {
  const Heap& heap = subject->heap;
  const std::string key = !by.empty() ? by : subject->stacks ? "stack" : "retainer";
  Grouping grouping = groupBlocks(*subject, key);
  HeapReport report{headerFor(*subject, grouping.caveats)};
  report.by = key;
  report.mappings = std::move(grouping.mappings);
  if (subject->isRecording()) {
    report.groups = std::move(grouping.groups);
    for (Tally& used = report.used.emplace(); const Group& group : report.groups) used += group;
    return report;
  }
  if (withGraph) report.graph = makeObjectGraph(subject);
  if (blocks) {
    report.blocks = [subject, freeOnly = freeLists](const auto& visit) {
      streamBlocks(subject->heap, freeOnly, visit);
    };
  }
  if (subject->isHeapUnknown()) return report;

  Tally free;
  uint64_t largest = 0;
  report.managed.emplace();
  std::optional<Residency> residency;
  if (subject->target.pages) residency.emplace(*subject->target.pages, subject->target.regions);
  for (const Zone& zone : heap.zones) {
    report.zones.push_back(describeZone(zone, freeLists));
    free += report.zones.back().free;
    if (zone.managed) *report.managed += zone.ownUsed();
    if (residency) report.zones.back().pages = measureZone(zone, heap.index, *residency);
    accumulate(report.pages, report.zones.back().pages);
    for (const FreeListReport& list : report.zones.back().freeLists)
      largest = std::max(largest, list.largest);
  }
  report.used = heap.used();
  report.free = free;
  if (report.pages) report.reclaimable = report.pages->reclaimable;
  report.largestFree = largest;
  report.fragmentation =
      free.bytes == 0 ? 0 : 1 - static_cast<double>(largest) / static_cast<double>(free.bytes);
  report.groups = std::move(grouping.groups);
  report.retainers = std::move(grouping.retainers);
  for (Group& group : report.groups) {
    if (withContents && group.example) group.contents = sampleContents(*subject, *group.example);
  }
  return report;
}

}  // namespace memwalk
