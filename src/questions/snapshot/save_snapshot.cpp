#include "questions/snapshot/save_snapshot.hpp"

#include <algorithm>

#include "allocators/walk_heap.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "questions/snapshot/kept_metadata.hpp"
#include "questions/snapshot/kept_pointers.hpp"
#include "target/snapshot/snapshot_writer.hpp"

namespace memwalk {
namespace {

RangeSet writtenDontDump(const Target& target) {
  std::vector<Range> marked;
  for (const Region& region : target.regions) {
    if (region.use && region.use->dontDump) marked.push_back(region.range);
  }
  return marked.empty() ? RangeSet() : RangeSet(std::move(marked)) & target.image->written();
}

bool isReadAlike(const Zone& zone, const Heap& other) {
  return std::ranges::any_of(other.zones, [&](const Zone& each) {
    return each.allocator == zone.allocator && each.name == zone.name && each.used == zone.used &&
           each.free() == zone.free() && std::ranges::equal(each.memory, zone.memory);
  });
}

// The zones of `heap` that read differently in `copy`. If no single zone differs, it returns them
// all.
std::vector<uint32_t> misreadZones(const Heap& heap, const Heap& copy) {
  std::vector<uint32_t> all;
  std::vector<uint32_t> misread;
  for (uint32_t zone = 0; zone < heap.zones.size(); ++zone) {
    all.push_back(zone);
    if (!isReadAlike(heap.zones[zone], copy)) misread.push_back(zone);
  }
  return misread.empty() && heap.caveats.complete && !copy.caveats.complete ? all : misread;
}

// The list of free blocks can be long, and is needed only where the heap itself is hidden.
Heap walkForRedaction(const Target& target, WalkOptions options, const RangeSet& hidden) {
  const Program program(target, *target.image);
  Heap heap = walkHeap(program, options);
  options.listFreeBlocks = std::ranges::any_of(
      heap.zones, [&](const Zone& zone) { return !(zone.memory & hidden).empty(); });
  return options.listFreeBlocks ? walkHeap(program, options) : std::move(heap);
}

// Returns whether the heap of `copy` can now be read as `heap`, which is the target's.
bool keepHeapReadable(const Target& target, const Heap& heap, const WalkOptions& options,
                      KeptHeaders most, RedactedCopy& copy) {
  keepPointers(*target.image, heap, copy);
  keepAllocatorState(*target.image, heap, copy);

  std::vector<KeptHeaders> kept(heap.zones.size(), KeptHeaders::None);
  for (;;) {
    std::vector<uint32_t> zones =
        misreadZones(heap, walkHeap({copy.target(), *copy.target().image}, options));
    if (zones.empty()) return true;
    std::erase_if(zones, [&](uint32_t zone) { return kept[zone] == most; });
    if (zones.empty()) return false;
    for (const uint32_t zone : zones) {
      kept[zone] = kept[zone] == KeptHeaders::None ? KeptHeaders::Numbers : KeptHeaders::All;
      keepHeaders(heap, zone, kept[zone], copy);
    }
  }
}

}  // namespace

Caveats saveSnapshot(const Target& target, const SaveOptions& options, NewFile& file) {
  MEMWALK_CHECK(target.knowsUse());
  const RangeSet hidden = options.includeDontDump ? RangeSet() : writtenDontDump(target);
  Caveats caveats;
  if (hidden.empty()) {
    writeSnapshot(target, file);
    return caveats;
  }
  const Heap heap = walkForRedaction(target, options.walk, hidden);
  const std::string leftOut = fmt::format("The snapshot leaves out {} that is marked MADV_DONTDUMP",
                                          formatBytes(hidden.bytes()));
  if (RedactedCopy copy(target, hidden);
      keepHeapReadable(target, heap, options.walk, KeptHeaders::All, copy)) {
    writeSnapshot(copy.target(), file);
    caveats.warn(leftOut + ", except for the pointers in it. --include-dontdump saves it.");
    return caveats;
  }
  // Keeping everything between the blocks did not help, so start again without it.
  RedactedCopy copy(target, hidden);
  keepHeapReadable(target, heap, options.walk, KeptHeaders::Numbers, copy);
  copy.addGap();
  writeSnapshot(copy.target(), file);
  caveats.incomplete(
      leftOut + ", and part of the heap cannot be read without it. --include-dontdump saves it.");
  return caveats;
}

}  // namespace memwalk
