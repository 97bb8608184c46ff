#pragma once

#include <vector>

#include "allocators/boehm/layout.hpp"
#include "target/image.hpp"

namespace memwalk::boehm {

// What one header describes: a page of small objects, the pages of a large one, or free pages.
struct HeapBlock {
  Range range;
  Address header;
  uint64_t objectBytes = 0;  // 0 if it is free
  uint16_t sweptIn = 0;      // the low bits of a collection's number
  uint8_t kind = 0;
  bool pointerFree = false;
  bool unmapped = false;

  bool isFree() const { return objectBytes == 0; }
  bool isLarge() const { return objectBytes > kLargestSmallObject; }
  bool isUncollectable() const { return kind == Uncollectable || kind == PointerFreeUncollectable; }
  uint64_t objects() const { return isLarge() ? 1 : kBlockBytes / objectBytes; }
};

// All that the top index leads to.
struct BlockTable {
  std::vector<HeapBlock> blocks;  // in address order
  RangeSet memory;                // of those
  std::vector<Address> bottomIndices;
  std::vector<Address> badIndices;
  std::vector<Address> badBlocks;
};

// The slot of the top index that a bottom index belongs in. Unset if `index` is none.
std::optional<uint64_t> topSlotOf(const Image& image, Address index);

BlockTable readBlocks(const Image& image, const Layout& layout, Address topIndex, Address allNils);

// A header still looks like this after its block has been merged with a neighbour.
bool isHeaderOfFreeBlock(const Image& image, const Layout& layout, Address header);

// The marks of one block in use.
class Marks {
 public:
  Marks(const Image& image, const Layout& layout, const HeapBlock& block);

  // For the object that starts `offset` bytes into the block.
  bool isSet(uint64_t offset) const {
    const uint64_t granule = offset >> granuleShift_;
    return areBytes_ ? marks_[granule] != 0 : (marks_[granule / 8] >> granule % 8 & 1U) != 0;
  }

 private:
  std::array<uint8_t, kHeader8.bytes - kHeader8.marks> marks_{};
  unsigned granuleShift_;
  bool areBytes_;
};

}  // namespace memwalk::boehm
