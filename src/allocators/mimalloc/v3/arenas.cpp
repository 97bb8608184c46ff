#include "allocators/mimalloc/v3/arenas.hpp"

namespace memwalk::mimalloc::v3 {
namespace {

RangeSet recordsOf(Range arena, uint64_t ownSlices, const ArenaRecordLayout& layout) {
  std::vector<Range> records{Range::sized(arena.start, ownSlices * kSliceBytes)};
  if (layout.start) {
    for (Address at = arena.start; at < arena.end; at += ArenaRecordLayout::kRegionBytes)
      records.push_back(Range::sized(at, ArenaRecordLayout::kRegionRecordsBytes).clippedTo(arena));
  }
  return RangeSet(std::move(records));
}

std::optional<Arena> readArena(const Image& image, Address record,
                               const ArenaRecordLayout& layout) {
  const uint64_t slices = image.word(record + layout.slices);
  const uint64_t ownSlices = image.word(record + layout.slices + kWordBytes);
  const Address start = layout.start ? image.pointer(record + *layout.start) : record;
  if (slices > ArenaRecordLayout::kMostSlices || slices % ArenaRecordLayout::kChunkBits != 0 ||
      ownSlices == 0 || ownSlices >= slices ||
      !start.isAligned(layout.start ? ArenaRecordLayout::kRegionBytes : kSliceBytes)) {
    return std::nullopt;
  }
  const Range own = Range::sized(start, ownSlices * kSliceBytes);
  // The bitmaps lie end to end, and the last three are of one size.
  std::array<Address, 5> bitmaps{};
  for (size_t i = 0; i < 4; ++i) {
    bitmaps[i] = image.pointer(record + layout.bitmaps + i * kWordBytes);
    if (!own.contains(bitmaps[i]) || bitmaps[i] <= (i == 0 ? record : bitmaps[i - 1]) ||
        image.word(bitmaps[i]) != slices / ArenaRecordLayout::kChunkBits) {
      return std::nullopt;
    }
  }
  bitmaps[4] = bitmaps[3] + (bitmaps[2] - bitmaps[1]);
  if (!own.contains(record) || bitmaps[0] - record > kKiB ||
      bitmaps[3] - bitmaps[2] != bitmaps[2] - bitmaps[1]) {
    return std::nullopt;
  }
  const Range range = Range::sized(start, slices * kSliceBytes);
  const uint64_t bitBytes = slices / 8;
  return Arena{.record = record,
               .range = range,
               .records = recordsOf(range, ownSlices, layout),
               .isFree = bitmaps[1] - bitBytes,
               .isCommitted = bitmaps[2] - bitBytes,
               .wasUsed = bitmaps[3] - bitBytes,
               .awaitsPurge = bitmaps[4] - bitBytes,
               .leavesFreedPagesInMap = layout.leavesFreedPagesInMap};
}

}  // namespace

const Arena* Arenas::at(Address record) {
  constexpr size_t kMostArenas = 1024;
  if (!record.isAligned(kSliceBytes)) return nullptr;
  if (const auto known = byRecord_.find(record); known != byRecord_.end()) return &known->second;
  if (byRecord_.size() == kMostArenas || image_->extentAt(record) == nullptr) return nullptr;
  for (const ArenaRecordLayout& layout : kArenaLayouts) {
    std::optional<Arena> arena = readArena(*image_, record, layout);
    if (!arena || memory_.overlaps(arena->range)) continue;
    memory_ = memory_ | RangeSet({arena->range});
    return &byRecord_.emplace(record, std::move(*arena)).first->second;
  }
  return nullptr;
}

// An arena's record comes before all of its pages.
const Arena* Arenas::around(Address address) const {
  const auto above = byRecord_.upper_bound(address);
  if (above == byRecord_.begin()) return nullptr;
  const Arena& arena = std::prev(above)->second;
  return arena.range.contains(address) ? &arena : nullptr;
}

bool isFreeSlice(const Image& image, const Arena& arena, Address slice) {
  const uint64_t index = (slice - arena.range.start) / kSliceBytes;
  return (image.integer(arena.isFree + index / 8, 1).value_or(0) >> index % 8 & 1) != 0;
}

std::vector<Vacant> freeSlices(const Image& image, const Arena& arena) {
  constexpr uint64_t kBitsEach = 64;
  std::vector<Vacant> vacant;
  Address slice = arena.range.start;
  for (uint64_t offset = 0; slice < arena.range.end; offset += kWordBytes) {
    const uint64_t free = image.word(arena.isFree + offset);
    const uint64_t committed = image.word(arena.isCommitted + offset);
    const uint64_t used = image.word(arena.wasUsed + offset);
    const uint64_t purgeable = image.word(arena.awaitsPurge + offset);
    for (uint64_t bit = 0; bit < kBitsEach; ++bit, slice += kSliceBytes) {
      const auto has = [&](uint64_t bits) { return (bits >> bit & 1) != 0; };
      if (!has(free)) continue;
      Vacancy vacancy = has(committed) ? Vacancy::Committed : Vacancy::Decommitted;
      if (has(purgeable)) vacancy = Vacancy::AwaitingPurge;
      if (!has(used)) vacancy = Vacancy::NeverUsed;
      appendVacant(vacant, {Range::sized(slice, kSliceBytes), vacancy});
    }
  }
  return vacant;
}

// Slices of small records have their MemoryId after one link. A heap that is tied to one arena has
// a slice to itself, and its MemoryId comes after its queues. A page's record has one in between.
bool holdsMetadata(const Image& image, const Arena& arena, Address slice) {
  constexpr uint64_t kAfterQueues = 3000;
  constexpr uint64_t kLargestHeap = 8 * kKiB;
  const uint64_t oneSlice = uint64_t{1} << 32 | (slice - arena.range.start) / kSliceBytes;
  const auto namesSlice = [&](uint64_t offset) {
    return image.pointer(slice + offset) == arena.record &&
           image.word(slice + offset + MemoryId::kFirstSlice.offset) == oneSlice;
  };
  if (image.extentAt(slice) == nullptr) return false;
  bool found = namesSlice(kWordBytes);
  for (uint64_t offset = kAfterQueues; !found && offset < kLargestHeap; offset += kWordBytes)
    found = namesSlice(offset);
  return found;
}

}  // namespace memwalk::mimalloc::v3
