#pragma once

#include <array>

#include "base/address.hpp"

// mallocng's structures on x86-64, as byte offsets. They are the same from 1.2.1 to 1.2.5.
namespace memwalk::musl {

inline constexpr unsigned kWordBytes = 8;
inline constexpr unsigned kIntBytes = 4;
// The size of a meta area, and the unit of a group's mapping, whatever the kernel's page size.
inline constexpr uint64_t kMapUnitBytes = 4 * kKiB;
inline constexpr unsigned kUnitShift = 4;
inline constexpr uint64_t kUnitBytes = 1U << kUnitShift;

// The slots of each size class, in units.
inline constexpr std::array<uint16_t, 48> kClassUnits = {
    1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
    36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
    584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};
inline constexpr unsigned kLargeClass = 63;

// All of the allocator's variables.
struct Context {
  static constexpr uint64_t kSecret = 0;
  static constexpr uint64_t kInitialised = 8;
  static constexpr uint64_t kFirstArea = 56;
  static constexpr uint64_t kLastArea = 64;
  static constexpr uint64_t kSignatureBytes = 72;
  static constexpr uint64_t kBytes = 928;
};

// The record of one group of slots.
struct Meta {
  static constexpr uint64_t kGroup = 16;  // null in a vacant record
  static constexpr uint64_t kAvailableMask = 24;
  static constexpr uint64_t kFreedMask = 28;
  static constexpr uint64_t kShape = 32;
  static constexpr uint64_t kBytes = 40;

  // Bits of the shape.
  static constexpr uint64_t kLastSlotMask = 31;
  static constexpr uint64_t kFreeable = 32;
  static constexpr unsigned kClassShift = 6;
  static constexpr uint64_t kClassMask = 63;
  static constexpr unsigned kPagesShift = 12;
};

// A page of records.
struct MetaArea {
  static constexpr uint64_t kSecret = 0;
  static constexpr uint64_t kNext = 8;
  static constexpr uint64_t kCount = 16;
  static constexpr uint64_t kRecords = 24;
  static constexpr uint64_t kCapacity = (kMapUnitBytes - kRecords) / Meta::kBytes;
};

// What comes before a group's first slot.
struct GroupHeader {
  static constexpr uint64_t kMeta = 0;
  static constexpr uint64_t kBytes = kUnitBytes;
};

// The four bytes before a block, and before the slot that it is in. They take the end of the slot
// before.
struct BlockHeader {
  static constexpr uint64_t kBytes = 4;

  // Up to this, `kind` is the number of spare bytes between the block and the next header.
  static constexpr unsigned kMostSpareInline = 4;
  static constexpr unsigned kSpareInTrailer = 5;  // the int before the next header has it
  static constexpr unsigned kNestedGroup = 6;
  static constexpr unsigned kNoBlock = 7;  // it starts `units` further on, or has been freed
  static constexpr unsigned kFreedSlot = 31;
  static constexpr uint64_t kUnitsLimit = 1U << 16;

  uint32_t isFar : 8;  // `units` would not fit, and is in the int before
  uint32_t slot : 5;
  uint32_t kind : 3;
  uint32_t units : 16;  // from the group's first slot

  bool isDetour() const { return kind == kNoBlock && slot == 0; }
  bool isFreed() const { return kind == kNoBlock && slot == kFreedSlot && units == 0; }
};
static_assert(sizeof(BlockHeader) == BlockHeader::kBytes);

}  // namespace memwalk::musl
