#include "graph/regular_offsets.hpp"

#include <bit>

#include "base/zeros.hpp"

namespace memwalk {

void RegularOffsets::count(const Block& block, uint64_t offset) {
  ++bySize_[block.bytes];
  if (offset == 0) return;
  // A block with nothing in it has no link and no header to show. Only alignment, or room that is
  // set aside, explains a pointer into it.
  const bool isBlank = isAllZero(image_.view(block.range));
  if (!isBlank || std::has_single_bit(offset)) ++bySizeAndOffset_[{block.bytes, offset}];
}

// An offset must hold a good part of the blocks of a size, so that a few stale pointers into many
// lost blocks do not count. Its group may be of many sizes, as strings with a header are.
bool RegularOffsets::decide() {
  constexpr uint64_t kSmallestGroup = 8;
  constexpr uint64_t kMostKindsOfOneSize = 3;
  std::erase_if(bySizeAndOffset_, [&](const auto& entry) {
    return entry.second * kMostKindsOfOneSize < bySize_[entry.first.first];
  });
  std::map<uint64_t, uint64_t> byOffset;
  for (const auto& [group, blocks] : bySizeAndOffset_) byOffset[group.second] += blocks;
  for (const auto& [group, blocks] : bySizeAndOffset_) {
    if (byOffset[group.second] >= kSmallestGroup) accepted_.insert(group);
  }
  return !accepted_.empty();
}

}  // namespace memwalk
