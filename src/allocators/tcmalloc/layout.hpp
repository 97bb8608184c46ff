#pragma once

#include "base/address.hpp"

// The page heap deals in spans, which are runs of pages. A span in use is one large block, or is
// cut into the blocks of one size class. No block has a header: the page map leads to a span's
// record.
namespace memwalk::tcmalloc {

inline constexpr unsigned kWordBytes = 8;
inline constexpr unsigned kCountBytes = 4;
inline constexpr uint64_t kHeapPageBytes = 8 * kKiB;
inline constexpr uint64_t kMostClasses = 128;  // class 0 stands for a large block

struct SpanRecord {
  static constexpr unsigned kFirstPage = 0;
  static constexpr unsigned kPages = 8;
  static constexpr unsigned kNext = 16;
  static constexpr unsigned kPrevious = 24;
  static constexpr unsigned kFreeList = 32;
  static constexpr unsigned kBlocksOut = 40;  // 16 bits: those not on its own free list
  static constexpr unsigned kSizeClass = 42;
  static constexpr unsigned kLocation = 43;
  static constexpr unsigned kLocationMask = 3;
  static constexpr unsigned kBytes = 48;
};

enum class Location : uint8_t { InUse, Free, Returned };

// Offsets count from its table of batch sizes, which follows a table that we do not need.
struct SizeMap {
  static constexpr unsigned kBatchBlocks = 0;
  static constexpr unsigned kBlockBytes = kMostClasses * kCountBytes;
  static constexpr unsigned kSpanPages = 2 * kBlockBytes + kCountBytes;  // after padding
  static constexpr unsigned kBytes = kSpanPages + kMostClasses * kWordBytes;
  static constexpr unsigned kLookupBytesBefore = 2172;
  static constexpr uint64_t kLargestBlock = 256 * kKiB;
};

// One for each size class, in an array.
struct CentralList {
  static constexpr unsigned kLock = 0;
  static constexpr unsigned kSizeClass = 8;
  static constexpr unsigned kFullSpans = 16;  // a SpanRecord that heads a ring, as is the next
  static constexpr unsigned kOtherSpans = 64;
  static constexpr unsigned kBatches = 128;  // the transfer cache: the ends of a chain each
  static constexpr unsigned kBatchBytes = 2 * kWordBytes;
  static constexpr unsigned kMostBatches = 64;
  static constexpr unsigned kBatchCount = 1152;
  static constexpr unsigned kBytes = 1216;
};

// Two levels. A span's first and last pages name its record; those between may name any.
struct PageMap {
  static constexpr uint64_t kLeafPages = 1 << 18;
  static constexpr uint64_t kLeafBytes = kLeafPages * kWordBytes;
  static constexpr uint64_t kRootBytes = kMiB;
};

// Offsets count from a cache of size classes, its first large member.
struct PageHeap {
  static constexpr uint64_t kMapRoot = 512 * kKiB;
  static constexpr uint64_t kLeafAllocator = kMapRoot + PageMap::kRootBytes;  // a function
  static constexpr uint64_t kSetBytes = 48;  // two of libstdc++'s hold the longest free spans
  static constexpr uint64_t kRings = kLeafAllocator + kWordBytes + 2 * kSetBytes;
  static constexpr uint64_t kRingsBytes = uint64_t{256} * SpanRecord::kBytes;
  static constexpr uint64_t kSystemBytes = kRings + kRingsBytes;
  static constexpr uint64_t kFreeBytes = kSystemBytes + 8;
  static constexpr uint64_t kReturnedBytes = kSystemBytes + 16;
  static constexpr uint64_t kBytes = kSystemBytes + 88;
};

// It begins with a list for each size class.
struct CacheRecord {
  static constexpr unsigned kListHead = 0;
  static constexpr unsigned kListLength = 8;
  static constexpr unsigned kListBlockBytes = 24;
  static constexpr unsigned kListBytes = 32;
  // Its links to other caches are the last two words of these four, or by 2.16 the first two.
  static constexpr unsigned kLinks = 4128;
  static constexpr unsigned kBytes = 4160;
  static constexpr unsigned kAlignment = 64;
};

// Records and leaves are cut from chunks, in whole steps. Nothing lists the chunks.
struct Metadata {
  static constexpr uint64_t kChunkBytes = 8 * kMiB;
  static constexpr uint64_t kStepBytes = 128 * kKiB;
};

}  // namespace memwalk::tcmalloc
