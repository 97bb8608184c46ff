#pragma once

#include <vector>

#include "base/address.hpp"

namespace memwalk::glibc {

inline constexpr const char* kAllocator = "glibc";

// The low bits of a chunk's size word.
inline constexpr uint64_t kPreviousInUse = 1;
inline constexpr uint64_t kIsMmapped = 2;
inline constexpr uint64_t kNonMainArena = 4;
inline constexpr uint64_t kFlagBits = 7;

// Bins are numbered from 1, the unsorted one. The last is always empty.
inline constexpr unsigned kFirstLargeBin = 64;
inline constexpr unsigned kLastBin = 127;

// Positions in a zone's freeLists.
enum List : uint32_t { Tcache, Fast, Unsorted, Small, Large, Top };

// How one build of glibc lays out its chunks and its `struct malloc_state`. Distributions backport,
// so a layout is chosen by what fits the memory, never by a version string.
struct Layout {
  unsigned word;
  uint64_t alignment;  // of the pointers that malloc returns
  uint64_t fastbins;   // byte offset
  unsigned fastbinCount;
  uint64_t systemMemory = 0;  // byte offset; varies apart from the rest
  uint64_t pageBytes = 0;     // the target's, which glibc learns at run time

  static std::vector<Layout> candidates(unsigned word);

  // A chunk is the size of the chunk before (if that is free), its own size, and the user's bytes.
  uint64_t header() const { return uint64_t{2} * word; }
  uint64_t smallestChunk() const { return uint64_t{4} * word; }
  uint64_t fastbinChunk(unsigned bin) const { return (bin + 2) * header(); }
  // A block may use the next chunk's first word.
  uint64_t usable(uint64_t chunkBytes) const { return chunkBytes - word; }
  Address firstChunkFrom(Address address) const {
    return (address + header()).alignedUp(alignment) - header();
  }

  // From 2.43, malloc's sum of mmapped bytes drifts from the truth by a header now and then.
  bool sumsMmapsExactly() const { return fastbinCount != 0; }
  // To 2.26 with 8-byte words, and to 2.25 with 4.
  bool isOldStyle() const { return fastbins == 8 && fastbinCount == 10; }

  static constexpr uint64_t kFlags = 4;
  uint64_t top() const { return fastbins + uint64_t{fastbinCount} * word; }
  uint64_t bins() const { return top() + header(); }
  // A bin's two links pose as those of a chunk at this offset.
  uint64_t binHead(unsigned bin) const { return bins() + (bin - 1) * header() - header(); }
  uint64_t next() const { return bins() + kLastBin * header() + 16; }
  uint64_t stateBytes() const { return systemMemory + header(); }
};

}  // namespace memwalk::glibc
