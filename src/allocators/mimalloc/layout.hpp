#pragma once

#include <array>
#include <optional>

#include "base/address.hpp"

// In 2.x a segment is cut into slices. A run of slices is a free span, or a page of blocks of one
// size, which a heap owns. Segments come from arenas, or straight from the kernel.
namespace memwalk::mimalloc {

inline constexpr const char* kAllocator = "mimalloc";
inline constexpr unsigned kWordBytes = 8;
inline constexpr uint64_t kSliceBytes = 64 * kKiB;
inline constexpr uint64_t kSegmentSlices = 512;
// Also the alignment of every segment, and the unit of an arena.
inline constexpr uint64_t kSegmentBytes = kSegmentSlices * kSliceBytes;

// The head of a list of pages or of spans.
struct Queue {
  static constexpr uint64_t kSize = 16;  // of its members' blocks, or in slices
  static constexpr uint64_t kBytes = 24;
};

// One of a heap's page queues, whose block size is so rare a number that it serves to find heaps.
inline constexpr uint64_t kSignatureQueue = 71;
inline constexpr uint64_t kSignatureSize = 3584 * kKiB;

// What the heaps of one thread share.
struct ThreadRecord {
  static constexpr uint64_t kFirstHeap = 16;
  static constexpr uint64_t kHeapList = 24;
  static constexpr uint64_t kSpanQueues = 32;
};

// Where a piece of memory came from. Since 2.1.2, segments and parts of their map begin with one.
struct Origin {
  static constexpr uint64_t kBase = 0;
  static constexpr uint64_t kSize = 8;
  static constexpr uint64_t kKind = 20;
  static constexpr unsigned kKindBytes = 4;
  static constexpr uint64_t kFromKernel = 3;
};

struct HeapLayout {
  static constexpr uint64_t kThreadRecord = 0;
  uint64_t pageQueues, delayedList, cookie, pageCount, next, bytes;
  uint64_t threadDataBytes;  // the mapping for a thread's first heap and its ThreadRecord
};

struct SegmentLayout {
  bool hasOrigin;
  uint64_t purgeMask, commitMask, pagesInUse, cookie, slices, headerSlices, isHuge, records, owner,
      firstRecord;

  static constexpr uint64_t kBytesField = 32;  // with an Origin
  static constexpr uint64_t kAlignment = 16;   // without one
  static constexpr uint64_t kAlignedOffset = 24;
};

struct Field {
  uint64_t offset;
  unsigned bytes;
};

// The record of a run of slices.
struct PageLayout {
  static constexpr Field kSlices{0, 4};
  static constexpr Field kCarved{10, 2};
  static constexpr Field kSlots{12, 2};
  static constexpr Field kFlags{14, 1};
  static constexpr uint64_t kHasAlignedBlocks = 2;
  static constexpr uint64_t kFreeList = 16;
  static constexpr uint64_t kRemoteListFlags = 3;
  Field used, blockBytes;
  uint64_t localList, remoteList, heap, bytes;
  std::optional<uint64_t> firstBlock;
};

// How far into its page the first block lies.
enum class Lead { Fixed, BySize, Recorded };

struct ArenaLayout {
  // Each bitmap but `inUse`, which lies in the record, is named by a pointer.
  uint64_t start, segments, bitmapWords, everUsed, committed;
  std::optional<uint64_t> awaitingPurge;
  uint64_t inUse;
};

struct Layout {
  const HeapLayout* heap;
  SegmentLayout segment;
  PageLayout page;
  Lead lead;
  ArenaLayout arena;

  // Until there were Origins, free segments were kept in an array.
  bool hasSegmentCache() const { return !segment.hasOrigin; }
};

// Each is named for the first release that has it.

inline constexpr HeapLayout kHeap209{.pageQueues = 1040,
                                     .delayedList = 2840,
                                     .cookie = 2864,
                                     .pageCount = 3024,
                                     .next = 3048,
                                     .bytes = 3064,
                                     .threadDataBytes = 8 * kKiB};
inline constexpr HeapLayout kHeap214{.pageQueues = 1264,
                                     .delayedList = 8,
                                     .cookie = 32,
                                     .pageCount = 192,
                                     .next = 216,
                                     .bytes = 3064,
                                     .threadDataBytes = 8 * kKiB};
inline constexpr HeapLayout kHeap222{.pageQueues = 1280,
                                     .delayedList = 8,
                                     .cookie = 32,
                                     .pageCount = 192,
                                     .next = 232,
                                     .bytes = 3080,
                                     .threadDataBytes = 12 * kKiB};
inline constexpr HeapLayout kHeap230{.pageQueues = 1288,
                                     .delayedList = 8,
                                     .cookie = 32,
                                     .pageCount = 192,
                                     .next = 240,
                                     .bytes = 3088,
                                     .threadDataBytes = 12 * kKiB};
inline constexpr std::array kHeapLayouts = {&kHeap209, &kHeap214, &kHeap222, &kHeap230};

constexpr SegmentLayout earlySegment(bool hasOrigin) {
  return {.hasOrigin = hasOrigin,
          .purgeMask = 48,
          .commitMask = 112,
          .pagesInUse = 208,
          .cookie = 216,
          .slices = 224,
          .headerSlices = 232,
          .isHuge = 240,
          .records = 248,
          .owner = 256,
          .firstRecord = 264};
}
inline constexpr SegmentLayout kSegment209 = earlySegment(false);
inline constexpr SegmentLayout kSegment212 = earlySegment(true);
inline constexpr SegmentLayout kSegment219{.hasOrigin = true,
                                           .purgeMask = 56,
                                           .commitMask = 120,
                                           .pagesInUse = 216,
                                           .cookie = 224,
                                           .slices = 248,
                                           .headerSlices = 256,
                                           .isHuge = 264,
                                           .records = 272,
                                           .owner = 280,
                                           .firstRecord = 288};

inline constexpr PageLayout kPage209{.used = {24, 4},
                                     .blockBytes = {28, 4},
                                     .localList = 32,
                                     .remoteList = 40,
                                     .heap = 48,
                                     .bytes = 80};
// A free-threaded CPython adds three words, for pages that it must not free yet.
inline constexpr PageLayout kPageOfFreeThreadedPython = [] {
  PageLayout page = kPage209;
  page.bytes = 96;
  return page;
}();
inline constexpr PageLayout kPage214{.used = {32, 2},
                                     .blockBytes = {40, 8},
                                     .localList = 24,
                                     .remoteList = 56,
                                     .heap = 64,
                                     .bytes = 96,
                                     .firstBlock = 48};

inline constexpr ArenaLayout kArena209{
    .start = 8, .segments = 16, .bitmapWords = 24, .everUsed = 48, .committed = 56, .inUse = 64};
constexpr ArenaLayout laterArena(uint64_t bitmaps, uint64_t inUse) {
  return {.start = 32,
          .segments = 40,
          .bitmapWords = 48,
          .everUsed = bitmaps,
          .committed = bitmaps + kWordBytes,
          .awaitingPurge = bitmaps + kWordBytes + kWordBytes,
          .inUse = inUse};
}
inline constexpr ArenaLayout kArena212 = laterArena(112, 136);
inline constexpr ArenaLayout kArena214 = laterArena(112, 144);
inline constexpr ArenaLayout kArena219 = laterArena(152, 184);

inline constexpr std::array kLayouts = std::to_array<Layout>({
    {&kHeap209, kSegment209, kPage209, Lead::Fixed, kArena209},   // 2.0.9
    {&kHeap209, kSegment209, kPage209, Lead::BySize, kArena209},  // 2.1.0
    {&kHeap209, kSegment212, kPage209, Lead::BySize, kArena212},  // 2.1.2
    {&kHeap209, kSegment212, kPageOfFreeThreadedPython, Lead::BySize, kArena212},
    {&kHeap214, kSegment212, kPage214, Lead::Recorded, kArena214},  // 2.1.4
    {&kHeap214, kSegment219, kPage214, Lead::Recorded, kArena219},  // 2.1.9
    {&kHeap222, kSegment219, kPage214, Lead::Recorded, kArena219},  // 2.2
    {&kHeap230, kSegment219, kPage214, Lead::Recorded, kArena219},  // 2.3
});

}  // namespace memwalk::mimalloc
