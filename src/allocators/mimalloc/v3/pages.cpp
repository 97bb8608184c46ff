#include "allocators/mimalloc/v3/pages.hpp"

#include <bit>

#include "heap/variables.hpp"

namespace memwalk::mimalloc::v3 {
namespace {

Page decodeRecord(Bytes record, Address at, const RecordLayout& layout) {
  const auto word = [&](uint64_t offset) { return field(record, offset, kWordBytes); };
  const uint64_t first = valueOf(record, layout.firstBlock);
  return {.firstBlock =
              layout.firstBlockUnit != 0 ? at + first * layout.firstBlockUnit : Address{first},
          .blockBytes = word(layout.blockBytes),
          .slots = valueOf(record, layout.slots),
          .carved = valueOf(record, layout.carved),
          .used = valueOf(record, layout.used),
          .heap = {word(layout.heap)},
          .freeList = {word(layout.freeList)},
          .localList = {word(layout.localList)},
          .remoteList = Address{word(layout.remoteList)}.alignedDown(kWordBytes),
          .hasAlignedBlocks = (word(layout.owner) & RecordLayout::kHasAlignedBlocks) != 0};
}

class RecordReader {
 public:
  RecordReader(const Target& target, const RecordLayout& layout, Arenas& arenas)
      : target_(target), image_(*target.image), layout_(layout), arenas_(arenas) {}

  std::optional<MappedPage> read(const MapEntry& entry) const {
    std::array<std::byte, RecordLayout::kMostBytes> record{};
    if (!entry.record.isAligned(kWordBytes) || !image_.read(entry.record, record))
      return std::nullopt;
    const Bytes id = Bytes(record).subspan(layout_.memoryId, MemoryId::kBytes);
    const uint64_t kind = valueOf(id, MemoryId::kKind);
    const uint64_t owner = field(record, layout_.owner, kWordBytes) & ~RecordLayout::kOwnerFlags;
    MappedPage found{.page = decodeRecord(record, entry.record, layout_),
                     .owner = {owner},
                     .isInArena = kind == layout_.fromArena,
                     .isOwn = owner == layout_.ownPages};
    const Page& page = found.page;
    if (found.isInArena) {
      found.memory = slicesOf(id);
    } else if (kind == layout_.fromKernel) {
      found.memory = mappingOf(id, page);
    }
    // A mapping is larger than its page, as mimalloc rounds up what it asks of the kernel.
    const Range span = found.isInArena ? found.memory : allSlots(page).clippedTo(found.memory);
    // Secure and debug builds encode the links of their lists.
    if (!entry.slices.contains(page.firstBlock) || !isSoundPage(page, span, image_) ||
        (page.freeList && !page.mayLinkTo(image_.pointer(page.freeList)))) {
      return std::nullopt;
    }
    return found;
  }

  // Of the slices of `entry`, which has no sound record, those that may hold blocks. The map may
  // still have a page that was freed. Outside an arena, anything may have been mapped there since.
  RangeSet doubtfulSlices(const MapEntry& entry) const {
    std::vector<Range> slices;
    for (Address at = entry.slices.start; at < entry.slices.end; at += kSliceBytes) {
      const Arena* arena = arenas_.around(at);
      const bool isStale =
          arena != nullptr ? isFreeSlice(image_, *arena, at) || holdsMetadata(image_, *arena, at)
                           : target_.regionAt(at) == nullptr || isFreed(entry);
      if (!isStale) slices.push_back(Range::sized(at, kSliceBytes));
    }
    return RangeSet(std::move(slices));
  }

 private:
  bool isFreed(const MapEntry& entry) const {
    const auto& arenas = arenas_.all();
    if (!arenas.empty() && !arenas.begin()->second.leavesFreedPagesInMap) return false;
    const Address id = entry.record + layout_.memoryId;
    return entry.record != entry.slices.start ||
           image_.integer(id + MemoryId::kKind.offset, MemoryId::kKind.bytes) != layout_.fromKernel;
  }

  static Range allSlots(const Page& page) {
    return Range::sized(page.firstBlock, page.slots * page.blockBytes);
  }

  Range slicesOf(Bytes id) const {
    const Arena* arena = arenas_.at({valueOf(id, MemoryId::kArena)});
    if (arena == nullptr) return {};
    const Range slices =
        Range::sized(arena->range.start + valueOf(id, MemoryId::kFirstSlice) * kSliceBytes,
                     valueOf(id, MemoryId::kSlices) * kSliceBytes);
    const bool isTaken = !slices.empty() && arena->range.contains(slices) &&
                         !isFreeSlice(image_, *arena, slices.start);
    return isTaken ? slices : Range();
  }

  // Before the blocks there is the record and what aligns them, and after them only rounding.
  Range mappingOf(Bytes id, const Page& page) const {
    constexpr uint64_t kMostRounding = 4 * kMiB + 2 * kSliceBytes;
    const Range mapping =
        Range::sized({valueOf(id, MemoryId::kBase)}, valueOf(id, MemoryId::kSize));
    const Range slots = allSlots(page);
    if (slots.empty() || !mapping.contains(slots) || !mapping.start.isAligned(target_.pageBytes) ||
        target_.regionAt(slots.start) == nullptr) {
      return {};
    }
    const uint64_t alignment = uint64_t{1} << std::countr_zero(slots.start.value | 1ULL << 63);
    const bool isSnug =
        slots.start - mapping.start <= alignment + kMiB && mapping.end - slots.end <= kMostRounding;
    return isSnug ? mapping : Range();
  }

  const Target& target_;
  const Image& image_;
  const RecordLayout& layout_;
  Arenas& arenas_;
};

Pages readRecords(const RecordReader& reader, std::span<const MapEntry> entries) {
  Pages pages;
  std::vector<Range> memory;
  std::vector<MapEntry> unsound;
  for (const MapEntry& entry : entries) {
    const std::optional<MappedPage> page = reader.read(entry);
    if (page && (memory.empty() || page->memory.start >= memory.back().end)) {
      pages.sound.push_back(*page);
      memory.push_back(page->memory);
    } else {
      unsound.push_back(entry);
    }
  }
  const RangeSet inSoundPages(std::move(memory));
  for (const MapEntry& entry : unsound) {
    const std::span<const Range> near = inSoundPages.near(entry.slices);
    for (const Range range : reader.doubtfulSlices(entry) - RangeSet({near.begin(), near.end()}))
      pages.badRecords.push_back({entry.record, range});
  }
  return pages;
}

}  // namespace

std::optional<Pages> readPages(const Target& target, const Module& module, const PageMap& map) {
  const Image& image = *target.image;
  MapContents contents = readPageMap(image, map);
  Arenas arenas(image);
  forEachPointer(image, searchedVariables(module),
                 [&](Address /*at*/, Address value) { arenas.at(value); });
  Pages best;
  for (const RecordLayout& layout : kRecordLayouts) {
    Pages pages = readRecords(RecordReader(target, layout, arenas), contents.entries);
    if (pages.sound.size() >= best.sound.size()) best = std::move(pages);
    if (2 * best.sound.size() > contents.entries.size()) break;
  }
  const bool isWhole = best.badRecords.empty() && contents.badLeaves.empty() &&
                       (contents.entries.empty() || !arenas.all().empty());
  if (!isWhole && best.sound.size() <= best.badRecords.size()) return std::nullopt;

  for (const auto& [record, arena] : arenas.all()) best.arenas.push_back(arena);
  best.pageMap = std::move(contents.leaves);
  best.pageMap.push_back(map.memory);
  best.badLeaves = std::move(contents.badLeaves);
  return best;
}

}  // namespace memwalk::mimalloc::v3
