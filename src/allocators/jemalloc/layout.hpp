#pragma once

#include <vector>

#include "base/address.hpp"

// An arena holds extents: runs of pages that are a slab of small regions, one large block, or free.
// Their records lie apart, in the arena's base, and one radix tree maps pages to records.
namespace memwalk::jemalloc {

inline constexpr unsigned kWordBytes = 8;
// jemalloc's own page, which is fixed when it is built (LG_PAGE) and may be larger than the
// kernel's. A build with another size has other tables, so no known layout fits it.
inline constexpr uint64_t kExtentPageBytes = 4 * kKiB;
inline constexpr uint64_t kCacheLineBytes = 64;
inline constexpr uint64_t kClassesPerDoubling = 4;
inline constexpr uint64_t kSmallestLargeClass = kClassesPerDoubling * kExtentPageBytes;

struct BitField {
  unsigned shift;
  unsigned width;

  constexpr uint64_t of(uint64_t word) const { return word >> shift & ((1ULL << width) - 1); }
};

// A base is a list of blocks, newest first. The oldest has the base itself as its first allocation.
struct BaseBlock {
  static constexpr uint64_t kAlignment = 2 * kMiB;
  static constexpr unsigned kSize = 0;
  static constexpr unsigned kNext = 8;
  static constexpr unsigned kUnusedStart = 24;
  static constexpr unsigned kUnusedBytes = 32;
  static constexpr unsigned kFirstAllocation = 192;
};

struct BaseRecord {
  static constexpr unsigned kArenaIndex = 0;  // 32 bits
  static constexpr unsigned kHooks = 8;
};

// The root is a variable with a leaf for each GiB, and a leaf has an entry for each page.
struct RadixTree {
  static constexpr uint64_t kFanOut = 1 << 18;
  static constexpr uint64_t kNodeBytes = kFanOut * kWordBytes;
  static constexpr uint64_t kLeafReach = kFanOut * kExtentPageBytes;
  static constexpr uint64_t kMostBytesBeforeRoot = 120;  // in the same variable
  static constexpr BitField kIsSlab{0, 1};
  static constexpr BitField kSizeClass{48, 16};
};

struct ExtentRecord {
  static constexpr unsigned kBits = 0;
  static constexpr unsigned kAddress = 8;  // of a large block, some way into the first page
  static constexpr unsigned kSize = 16;    // with a serial number in the low bits
  static constexpr unsigned kBitmap = 64;  // a slab's free regions
  static constexpr unsigned kBytes = 128;
  static constexpr uint64_t kMostRegions = 512;
  static constexpr BitField kArenaIndex{0, 12};
};

// A bin of a tcache is a stack of pointers that grows downwards.
struct CacheBin {
  static constexpr unsigned kBytes = 24;
  enum class Form {
    Counted,  // a count, and a pointer to the bottom
    Topped,   // a pointer to the top, and the low 16 bits of the bottom's address
  };
  static constexpr unsigned kCount = 4;
  static constexpr unsigned kBottom = 16;
  static constexpr unsigned kTop = 0;
  static constexpr unsigned kLimitLowBits = 18;  // of the top, when the bin is full
  static constexpr unsigned kBottomLowBits = 20;
};

// What differs between releases, and with the size classes that a build has.
struct Layout {
  std::vector<uint64_t> classBytes;
  uint64_t smallClasses;
  // From 5.3.1 a large block is a number of pages, and its class is only an upper bound.
  bool sizesLargeByPages;

  uint64_t baseBlocks;
  uint64_t recordMask;  // of a leaf's entry
  BitField extentState;
  BitField extentClass;
  BitField extentFreeRegions;

  // A thread's data, which is in its TLS.
  struct ThreadData {
    uint64_t state;
    uint64_t cacheEnabled;
    uint64_t ring;  // the next and the previous
    uint64_t leafCache;
    uint64_t cache;
    std::vector<uint64_t> ownBlocks;  // pointers to what jemalloc allocates for itself
    uint64_t bytes;
  } thread;

  struct Cache {
    CacheBin::Form form;
    uint64_t smallBins;
    uint64_t largeBins;
    uint64_t bins;
  } cache;

  uint64_t binOffset(uint64_t sizeClass) const {
    return sizeClass < smallClasses
               ? cache.smallBins + sizeClass * CacheBin::kBytes
               : cache.largeBins + (sizeClass - smallClasses) * CacheBin::kBytes;
  }
};

// For 64-bit builds with pages of 4 KiB.
std::vector<Layout> knownLayouts();

}  // namespace memwalk::jemalloc
