#pragma once

#include <map>
#include <vector>

#include "allocators/mimalloc/page.hpp"
#include "allocators/mimalloc/v3/layout.hpp"

namespace memwalk::mimalloc::v3 {

struct Arena {
  Address record;
  Range range;
  RangeSet records;  // its own and those of its pages
  // The bits of each bitmap, one for each slice.
  Address isFree, isCommitted, wasUsed, awaitsPurge;
  bool leavesFreedPagesInMap;
};

// The arenas that have been met so far. They do not overlap.
class Arenas {
 public:
  explicit Arenas(const Image& image) : image_(&image) {}

  // Null unless a sound record of an arena is there.
  const Arena* at(Address record);
  const Arena* around(Address address) const;
  const std::map<Address, Arena>& all() const { return byRecord_; }

 private:
  const Image* image_;
  std::map<Address, Arena> byRecord_;
  RangeSet memory_;
};

bool isFreeSlice(const Image& image, const Arena& arena, Address slice);

// The free slices of `arena`, cut where their state changes.
std::vector<Vacant> freeSlices(const Image& image, const Arena& arena);

// mimalloc also takes slices for its heaps and its threads' data, and notes in them that it did.
bool holdsMetadata(const Image& image, const Arena& arena, Address slice);

}  // namespace memwalk::mimalloc::v3
