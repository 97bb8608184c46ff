#pragma once

#include "target/image.hpp"

namespace memwalk::tcmalloc {

// The heap profiler and the heap checker keep a table of every block, in mappings that a small
// allocator of their own manages. Returns those mappings, which lie in `unclaimed`.
RangeSet findProfilerMemory(const Image& image, const RangeSet& unclaimed, uint64_t pageBytes);

}  // namespace memwalk::tcmalloc
