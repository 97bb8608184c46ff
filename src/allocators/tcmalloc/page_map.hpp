#pragma once

#include "allocators/tcmalloc/state.hpp"

namespace memwalk::tcmalloc {

struct PageSpan {
  Range range;
  Address record;
  Address freeList;
  uint16_t blocksOut;
  uint8_t sizeClass;
  Location location;
};

struct PageMapContents {
  std::vector<PageSpan> spans;  // in address order
  std::vector<Address> leaves;
  std::vector<Range> orphans;      // pages that the map knows, yet are in no sound span
  std::vector<Address> badLeaves;  // the words of the root that name them
};

PageMapContents readPageMap(const Target& target, const State& state,
                            std::span<const SizeClass> classes);

}  // namespace memwalk::tcmalloc
