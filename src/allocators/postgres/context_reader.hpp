#pragma once

#include "allocators/postgres/layout.hpp"
#include "allocators/region_heap.hpp"

namespace memwalk::postgres {

// A zone's free lists.
inline constexpr uint32_t kFreedChunks = 0;
inline constexpr uint32_t kBlockEnds = 1;

// Adds the blocks and chunks of one context to its owner's zone, and counts them as
// pg_backend_memory_contexts does. Returns false if there is no context to read at that address.
bool readContext(Address context, const Layout& layout, const Image& image, RegionHeap& heap,
                 RegionHeap::Owner owner);

}  // namespace memwalk::postgres
