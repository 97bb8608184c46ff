#pragma once

#include "allocators/tcmalloc/page_map.hpp"
#include "allocators/tcmalloc/thread_caches.hpp"

namespace memwalk::tcmalloc {

// As much of the metadata chunks as is certain, given the records in them and the room around
// them. `heap` is the memory of the spans.
RangeSet findMetadata(const Target& target, const State& state, const PageMapContents& map,
                      std::span<const ThreadCache> caches, const RangeSet& heap);

}  // namespace memwalk::tcmalloc
