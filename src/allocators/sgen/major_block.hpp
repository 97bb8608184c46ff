#pragma once

#include <optional>

#include "allocators/sgen/objects.hpp"

namespace memwalk::sgen {

// A block of the major heap: a header, and slots of one size.
struct MajorBlock {
  static constexpr uint64_t kBytes = 16 * kKiB;
  static constexpr uint64_t kHeaderBytes = 304;

  enum class Sweep : uint8_t { Done, Marking, Checking, Due, UnderWay };

  Address start;
  uint64_t slotBytes;
  Sweep sweep;

  // Nothing unless the header makes sense.
  static std::optional<MajorBlock> at(const Image& image, Address start) {
    const uint64_t word = image.word(start);
    const uint64_t slotBytes = word & 0xffff;
    const uint64_t sweep = word >> 32;
    if (!start.isAligned(kBytes) || slotBytes < 16 || slotBytes > kBytes / 2 ||
        slotBytes % 8 != 0 || sweep > static_cast<uint64_t>(Sweep::UnderWay) ||
        !image.knows(Range::sized(start, kBytes)))
      return std::nullopt;
    return MajorBlock{start, slotBytes, static_cast<Sweep>(sweep)};
  }

  Range range() const { return Range::sized(start, kBytes); }
  uint64_t slots() const { return (kBytes - kHeaderBytes) / slotBytes; }
  Address slot(uint64_t number) const { return start + kHeaderBytes + number * slotBytes; }

  // A free slot begins with a link to the block's next one.
  bool isFree(Address firstWord) const { return !firstWord || range().contains(firstWord); }
  bool awaitsSweep(const Image& image, Address object) const {
    constexpr uint64_t kMarksOffset = 40;
    const uint64_t bit = (object - start) / 8;
    return sweep == Sweep::Due &&
           (image.word(start + kMarksOffset + bit / 64 * 8) >> bit % 64 & 1) == 0;
  }
};

}  // namespace memwalk::sgen
