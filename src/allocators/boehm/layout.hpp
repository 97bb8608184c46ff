#pragma once

#include <array>
#include <optional>

#include "base/address.hpp"

namespace memwalk::boehm {

inline constexpr unsigned kWordBytes = 8;
inline constexpr uint64_t kBlockBytes = 4 * kKiB;
inline constexpr uint64_t kLargestSmallObject = kBlockBytes / 2;

// The last member of GC_arrays: a hash table of bottom indices.
inline constexpr uint64_t kTopSlots = 2048;
inline constexpr uint64_t kTopIndexBytes = kTopSlots * kWordBytes;

// The headers of 4 MiB of blocks.
struct BottomIndex {
  static constexpr uint64_t kEntries = 1024;
  static constexpr uint64_t kCoveredBytes = kEntries * kBlockBytes;
  static constexpr uint64_t kKey = 8208;  // its first address, divided by kCoveredBytes
  static constexpr uint64_t kHashLink = 8216;
  static constexpr uint64_t kBytes = 8224;
};

// The first four are built in. The program may add more.
enum Kind : uint8_t { PointerFree, Normal, Uncollectable, PointerFreeUncollectable };
inline constexpr uint64_t kMostKinds = 16;

enum HeaderFlag : uint8_t { WasUnmapped = 2, IsFree = 4 };

struct HeaderLayout {
  uint64_t next, size, kind, flags, sweptIn, descriptor, map, marks, bytes;
  uint64_t sizeUnit;  // of a block in use; a free one's size is in bytes
  // If true, there is a mark byte for each granule, and one more that is always set. Otherwise
  // there is a mark bit for each word, and a free block is known by a map in which no offset is
  // valid.
  bool hasMarkBytes;
  std::optional<uint64_t> markCount;
};

struct KindLayout {
  uint64_t bytes;
  uint64_t granuleBytes;  // from the size of one free list to that of the next
  uint64_t validOffsets;  // counted from the end of the built-in kinds' lists

  uint64_t lists() const { return kLargestSmallObject / granuleBytes + 1; }
  uint64_t listsBytes() const { return lists() * kWordBytes; }
};

struct ThreadLayout {
  static constexpr uint64_t kId = 8;  // after the link to the next record

  uint64_t firstList, listsPerKind, kinds;

  // The last kind is gcj's, which has no objects of size 0. That list is all ones.
  uint64_t marker() const { return firstList + (kinds - 1) * listsPerKind * kWordBytes; }
};

// Offsets in GC_arrays, which starts with the size of the heap.
struct ArraysLayout {
  uint64_t allNils, scratchEnd;
  std::optional<uint64_t> markStack;  // followed by its end
  std::optional<uint64_t> localMarkStack, markState;
  // From here to the free lists it holds objects of its own: finalizers, weak links and the like.
  std::optional<uint64_t> tables;
  // The bytes that the last collection marked: in objects with pointers, and then in the others.
  std::optional<uint64_t> markedBytes;
};

struct Layout {
  ArraysLayout arrays;
  HeaderLayout header;
  KindLayout kind;
  ThreadLayout thread;
};

inline constexpr HeaderLayout kHeader8{.next = 0,
                                       .size = 32,
                                       .kind = 24,
                                       .flags = 25,
                                       .sweptIn = 26,
                                       .descriptor = 40,
                                       .map = 48,
                                       .marks = 64,
                                       .bytes = 328,
                                       .sizeUnit = 1,
                                       .hasMarkBytes = true,
                                       .markCount = 56};
inline constexpr KindLayout kKind8{.bytes = 48, .granuleBytes = 16, .validOffsets = 17424};
inline constexpr ThreadLayout kThread8{.firstList = 104, .listsPerKind = 25, .kinds = 4};

inline constexpr Layout kLayout82{{.allNils = 192,
                                   .scratchEnd = 136,
                                   .markStack = 144,
                                   .localMarkStack = 208,
                                   .markState = 232,
                                   .tables = 264},
                                  kHeader8,
                                  kKind8,
                                  kThread8};
// 8.0.6 counts its unmapped regions, in one more word.
inline constexpr Layout kLayout806{
    {.allNils = 176, .scratchEnd = 104, .markStack = 120, .markedBytes = 144},
    kHeader8,
    kKind8,
    kThread8};
inline constexpr Layout kLayout80{
    {.allNils = 168, .scratchEnd = 104, .markStack = 120, .markedBytes = 144},
    kHeader8,
    kKind8,
    kThread8};
inline constexpr Layout kLayoutMono{
    {.allNils = 66792, .scratchEnd = 120},
    {.next = 8,
     .size = 0,
     .kind = 40,
     .flags = 41,
     .sweptIn = 42,
     .descriptor = 24,
     .map = 32,
     .marks = 48,
     .bytes = 112,
     .sizeUnit = kWordBytes,
     .hasMarkBytes = false},
    {.bytes = 32, .granuleBytes = kWordBytes, .validOffsets = 10288},
    {.firstList = 96, .listsPerKind = 65, .kinds = 3}};

inline constexpr std::array kLayouts = {&kLayout82, &kLayout806, &kLayout80, &kLayoutMono};

}  // namespace memwalk::boehm
