#pragma once

#include "allocators/mimalloc/layout.hpp"

// mimalloc 3 has no segments. A page is a run of an arena's slices, or a mapping of its own, and
// the page map leads from each slice to the record of its page.
namespace memwalk::mimalloc::v3 {

// A root with a pointer for each 512 MiB, to a leaf with a pointer for each slice. The leaf for the
// lowest addresses comes straight after the root.
struct PageMapLayout {
  static constexpr uint64_t kLeafBytes = 64 * kKiB;
  static constexpr uint64_t kLeafReach = kLeafBytes / kWordBytes * kSliceBytes;
  static constexpr uint64_t kLeastRootBytes = 4 * kKiB;
  static constexpr uint64_t kMostRootBytes = 4 * kMiB;
  // In 3.6 the root has a header, which gives the root's size and names its own address.
  static constexpr uint64_t kRootBytes = 8;
  static constexpr uint64_t kSelf = 16;
  static constexpr uint64_t kHeaderBytes = 80;
};

// Where a piece of memory came from: an arena and a run of its slices, or a mapping.
struct MemoryId {
  static constexpr Field kArena{0, 8};
  static constexpr Field kFirstSlice{8, 4};
  static constexpr Field kSlices{12, 4};
  static constexpr Field kBase{0, 8};
  static constexpr Field kSize{8, 8};
  static constexpr Field kKind{16, 4};
  static constexpr uint64_t kBytes = 24;
};

struct RecordLayout {
  static constexpr uint64_t kMostBytes = 128;
  // In the low bits of the owner, which is a thread pointer or a small number.
  static constexpr uint64_t kOwnerFlags = 7;
  static constexpr uint64_t kHasAlignedBlocks = 2;

  uint64_t owner, freeList, localList, remoteList, blockBytes, heap, memoryId;
  Field used, carved, slots, firstBlock;
  uint64_t firstBlockUnit;           // of an offset from the record; 0 if the field is an address
  uint64_t fromKernel, fromArena;    // kinds of MemoryId
  std::optional<uint64_t> ownPages;  // the owner of pages that hold only mimalloc's own data
};

constexpr RecordLayout earlyRecord(Field firstBlock, uint64_t unit, uint64_t memoryId) {
  return {.owner = 0,
          .freeList = 8,
          .localList = 24,
          .remoteList = 32,
          .blockBytes = 40,
          .heap = 64,
          .memoryId = memoryId,
          .used = {16, 2},
          .carved = {18, 2},
          .slots = {20, 2},
          .firstBlock = firstBlock,
          .firstBlockUnit = unit,
          .fromKernel = 4,
          .fromArena = 7};
}

inline constexpr std::array kRecordLayouts = std::to_array<RecordLayout>({
    earlyRecord({48, 8}, 0, 96),           // 3.0 to 3.3
    earlyRecord({48, 4}, kWordBytes, 88),  // 3.4
    {.owner = 8,                           // 3.6
     .freeList = 16,
     .localList = 24,
     .remoteList = 64,
     .blockBytes = 32,
     .heap = 80,
     .memoryId = 104,
     .used = {40, 2},
     .carved = {56, 2},
     .slots = {58, 2},
     .firstBlock = {48, 8},
     .firstBlockUnit = 1,
     .fromKernel = 3,
     .fromArena = 6,
     .ownPages = 8},
});

// An arena's record lies in its first slices, and its bitmaps follow the record.
struct ArenaRecordLayout {
  // Each bitmap begins with its number of chunks, and ends with those chunks.
  static constexpr uint64_t kChunkBits = 512;
  static constexpr uint64_t kMostSlices = 16 * kGiB / kSliceBytes;
  // Where the record has a `start`, each region of this size begins with its pages' records.
  static constexpr uint64_t kRegionBytes = 256 * kMiB;
  static constexpr uint64_t kRegionRecordsBytes =
      kRegionBytes / kSliceBytes * RecordLayout::kMostBytes;

  uint64_t slices;   // followed by the number that the arena uses for itself
  uint64_t bitmaps;  // pointers to those of free, committed, once used and purgeable slices
  std::optional<uint64_t> start;  // else it starts at its record
  bool leavesFreedPagesInMap;     // as 3.0.1 does
};

inline constexpr std::array kArenaLayouts = std::to_array<ArenaRecordLayout>({
    {32, 64, std::nullopt, true},  // 3.0
    {32, 80},                      // 3.1
    {40, 88},                      // 3.2
    {40, 104},                     // 3.3
    {48, 112, 40},                 // 3.6
});

}  // namespace memwalk::mimalloc::v3
