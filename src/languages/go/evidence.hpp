#pragma once

#include "heap/block_index.hpp"
#include "heap/go/state.hpp"
#include "languages/go/pointer_bits.hpp"
#include "languages/go/shapes.hpp"

namespace memwalk::go {

// Whether the allocator might have given `blockBytes` for a request of `bytes`.
inline bool fits(uint64_t bytes, uint64_t blockBytes) {
  const uint64_t mostSlack = std::clamp<uint64_t>(blockBytes / 5, 16, kPageBytes);
  return bytes != 0 && bytes <= blockBytes && blockBytes - bytes < mostSlack;
}

// What memory says of its own type, where no typed pointer leads to it. All give null for nothing.
class Evidence {
 public:
  Evidence(const State& state, const BlockIndex& index, Shapes& shapes)
      : state_(state),
        image_(*state.binary.image),
        index_(index),
        shapes_(shapes),
        pointerBits_(state, index) {}

  const PointerBits& pointerBits() const { return pointerBits_; }

  // The block, less its header.
  Range dataOf(const Block& block) const {
    return {block.range.start + (hasHeader(block) ? kWord : 0), block.range.end};
  }
  // The type that the allocator recorded for the block's one object, or for its elements.
  Shape* recordedType(const Block& block) const;
  // The type of the value in an interface whose first word is this table of methods.
  Shape* typeOfMethodTable(Address table) const;
  Shape* bucketOfMap(const Block& header) const;
  // The one group of a Swiss map, if that is too small to have recorded its type.
  std::optional<Block> groupOfSmallMap(const Block& header) const;
  Shape* elementOfChannel(const Block& header) const;

 private:
  static constexpr uint64_t kLargestSmall = 32 * kKiB;

  bool hasHeader(const Block& block) const {
    return state_.hasHeaders && !block.traits.pointerFree && block.bytes > kLargestWithoutHeader &&
           block.bytes <= kLargestSmall && !isLarge(block);
  }
  bool isLarge(const Block& block) const;
  Shape* bucketAt(Address buckets) const;

  const State& state_;
  const Image& image_;
  const BlockIndex& index_;
  Shapes& shapes_;
  PointerBits pointerBits_;
};

// Where a map's header, in both kinds, has its buckets or its directory, and what follows.
inline constexpr uint64_t kMapHeaderBytes = 48;
inline constexpr uint64_t kMapStorage = 16;
inline constexpr uint64_t kMapOldBuckets = 24;
inline constexpr uint64_t kMapExtra = 40;
inline constexpr uint64_t kMapDirectoryLength = 24;
inline constexpr uint64_t kTableGroups = 16;
inline constexpr uint64_t kChannelBuffer = 16;

}  // namespace memwalk::go
