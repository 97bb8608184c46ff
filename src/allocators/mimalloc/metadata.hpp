#pragma once

#include <vector>

#include "allocators/mimalloc/state.hpp"
#include "target/target.hpp"

namespace memwalk::mimalloc {

struct Metadata {
  std::vector<Range> memory;   // outside the segments
  std::vector<Address> heaps;  // ascending. Those that the program made are blocks.
};

// No list leads to the threads' data, so each page of `unclaimed` is tested for it.
Metadata findMetadata(const Target& target, const State& state, const RangeSet& unclaimed);

bool isHeap(const Image& image, Address heap, const HeapLayout& layout);

}  // namespace memwalk::mimalloc
