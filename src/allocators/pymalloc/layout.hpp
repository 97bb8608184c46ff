#pragma once

#include <array>

#include "base/address.hpp"

// An arena is one mapping, cut into pools. A pool is a header, and then blocks of one size.
namespace memwalk::pymalloc {

inline constexpr unsigned kWordBytes = 8;
inline constexpr unsigned kCountBytes = 4;
inline constexpr uint64_t kSizeClasses = 32;
inline constexpr uint64_t kSizeStep = 16;

struct Geometry {
  uint64_t poolBytes;
  uint64_t arenaBytes;
};

inline constexpr std::array kGeometries = {
    Geometry{16 * kKiB, kMiB},       // from 3.10
    Geometry{4 * kKiB, 256 * kKiB},  // before, and later if built without the radix map
};

struct PoolHeader {
  static constexpr unsigned kUsedBlocks = 0;
  static constexpr unsigned kFreeList = 8;
  static constexpr unsigned kNextPool = 16;
  static constexpr unsigned kArenaIndex = 32;
  static constexpr unsigned kSizeClass = 36;
  static constexpr unsigned kCarvedBytes = 40;
  static constexpr unsigned kLastOffset = 44;  // the pool's size less a block's
  static constexpr unsigned kBytes = 48;
};

// An element of the arena table, which is a malloc block that doubles when it is full.
struct ArenaRecord {
  static constexpr unsigned kAddress = 0;  // null in a vacant record
  static constexpr unsigned kCarvedEnd = 8;
  static constexpr unsigned kFreePools = 16;
  static constexpr unsigned kPools = 20;
  static constexpr unsigned kNextRecord = 32;
  static constexpr unsigned kBytes = 48;
};
inline constexpr uint64_t kFirstTableRecords = 16;

// Each size class has a ring of partly used pools, whose head is the two links of a pool header.
// From 3.12 an interpreter's state is these heads, and then the pointer to its arena table.
inline constexpr uint64_t kRingHeadBytes = uint64_t{2} * kWordBytes;
inline constexpr uint64_t kRingHeadsBytes = kSizeClasses * kRingHeadBytes;

}  // namespace memwalk::pymalloc
