#include "api/boundary.hpp"
#include "api/handle.hpp"

namespace memwalk::api {
namespace {

// Gathers items, and hands them to a C visitor some at a time.
template <class Item>
class Batcher {
 public:
  using Visitor = int(void*, const Item*, size_t);

  Batcher(Visitor* visit, void* context) : visit_(visit), context_(context), items_(kBatchItems) {
    requireGiven(visit, "visit");
  }

  bool isStopped() const { return isStopped_; }
  void add(const Item& item) {
    items_[count_++] = item;
    if (count_ == kBatchItems) flush();
  }
  int finish() {
    flush();
    return isStopped_ ? fail(ECANCELED, "the visitor ended the walk.") : 0;
  }

 private:
  static constexpr size_t kBatchItems = 512;

  void flush() {
    if (count_ != 0 && !isStopped_) isStopped_ = visit_(context_, items_.data(), count_) != 0;
    count_ = 0;
  }

  Visitor* visit_;
  void* context_;
  std::vector<Item> items_;
  size_t count_ = 0;
  bool isStopped_ = false;
};

void requireZone(const memwalk_heap* heap, uint32_t zone) {
  requireGiven(heap, "heap");
  if (zone != MEMWALK_ALL_ZONES && zone >= heap->zones.size())
    throw UsageError("there is no zone {}: the heap has {}.", zone, heap->zones.size());
}

bool isChosen(uint32_t zone, uint32_t choice) {
  return choice == MEMWALK_ALL_ZONES || zone == choice;
}

memwalk_block usedBlock(Range range, uint32_t zone) {
  return {range.start.value, range.size(), zone, MEMWALK_USED, nullptr};
}

memwalk_block freeBlock(const memwalk_heap& heap, const FreeBlock& block) {
  return {block.range.start.value, block.range.size(), block.zone, MEMWALK_FREE,
          heap.freeLists[block.zone][block.list].name};
}

// One pass through the addresses, for the zones of one depth.
void batchBlocks(const memwalk_heap& handle, uint32_t choice, uint32_t depth, uint32_t states,
                 Batcher<memwalk_block>& batcher) {
  const Heap& heap = handle.analysis->heap();
  const auto isWanted = [&](uint32_t zone) {
    return isChosen(zone, choice) && heap.zones[zone].depth == depth;
  };
  std::span<const FreeBlock> free;
  if ((states & MEMWALK_FREE) != 0) free = heap.freeBlocks;
  const auto addFreeBefore = [&](Address end) {
    for (; !free.empty() && free.front().range.start < end; free = free.subspan(1)) {
      if (isWanted(free.front().zone)) batcher.add(freeBlock(handle, free.front()));
    }
  };
  for (const Span& span : heap.index.spans()) {
    if ((states & MEMWALK_USED) == 0 || !isWanted(span.zone) || batcher.isStopped()) continue;
    span.blocks.forEachBlock([&](Range block) {
      addFreeBefore(block.start);
      batcher.add(usedBlock(block, span.zone));
    });
  }
  addFreeBefore(kAllAddresses.end);
}

std::vector<memwalk_region> regionsOfZones(const Heap& heap, uint32_t choice) {
  std::vector<memwalk_region> regions;
  for (uint32_t zone = 0; zone < heap.zones.size(); ++zone) {
    if (!isChosen(zone, choice)) continue;
    for (const Range range : heap.zones[zone].memory)
      regions.push_back({range.start.value, range.size(), zone, MEMWALK_BLOCKS_REGION});
    for (const Range range : RangeSet(heap.zones[zone].bookkeeping))
      regions.push_back({range.start.value, range.size(), zone, MEMWALK_BOOKKEEPING_REGION});
  }
  std::ranges::stable_sort(regions, {}, &memwalk_region::address);
  return regions;
}

const FreeBlock* freeBlockAt(const Heap& heap, Address address) {
  const auto after = std::ranges::upper_bound(
      heap.freeBlocks, address, {}, [](const FreeBlock& block) { return block.range.start; });
  return after != heap.freeBlocks.begin() && after[-1].range.contains(address) ? &after[-1]
                                                                               : nullptr;
}

}  // namespace
}  // namespace memwalk::api

using namespace memwalk;
using namespace memwalk::api;

int memwalk_heap_each_block(const memwalk_heap* heap, uint32_t zone, uint32_t states,
                            memwalk_block_visitor* visit, void* context) {
  return guarded([&] {
    requireZone(heap, zone);
    if (states == 0 || states > (MEMWALK_USED | MEMWALK_FREE))
      throw UsageError("`states` must be MEMWALK_USED, MEMWALK_FREE or both.");
    Batcher<memwalk_block> batcher(visit, context);
    for (uint32_t depth = 0; depth < heap->depths; ++depth)
      batchBlocks(*heap, zone, depth, states, batcher);
    return batcher.finish();
  });
}

int memwalk_heap_each_region(const memwalk_heap* heap, uint32_t zone, memwalk_region_visitor* visit,
                             void* context) {
  return guarded([&] {
    requireZone(heap, zone);
    Batcher<memwalk_region> batcher(visit, context);
    for (const memwalk_region& region : regionsOfZones(heap->analysis->heap(), zone))
      batcher.add(region);
    return batcher.finish();
  });
}

int memwalk_heap_find(const memwalk_heap* heap, uint64_t address, memwalk_block* block) {
  return guarded([&] {
    requireGiven(heap, "heap");
    requireGiven(block, "block");
    const Heap& walked = heap->analysis->heap();
    const FreeBlock* const free = freeBlockAt(walked, {address});
    const std::optional<Block> used = walked.index.find({address});
    if (free != nullptr && (!used || used->span->depth <= walked.zones[free->zone].depth)) {
      *block = freeBlock(*heap, *free);
    } else if (used) {
      *block = usedBlock(used->range, used->zone);
    } else {
      return fail(ENOENT, "no block has that address.");
    }
    return 0;
  });
}

int memwalk_heap_read(const memwalk_heap* heap, uint64_t address, void* into, size_t size) {
  return guarded([&] {
    requireGiven(heap, "heap");
    if (size == 0) return 0;
    requireGiven(into, "into");
    const bool known =
        heap->analysis->target().image->read({address}, {static_cast<std::byte*>(into), size});
    return known ? 0 : fail(EFAULT, "some of that memory is not mapped, or was not copied.");
  });
}
