#pragma once

#include "base/footprint.hpp"
#include "heap/heap.hpp"
#include "space/residency.hpp"

namespace memwalk {

// Divides a zone's bytes into used and free, and into resident, swapped and given back.
HeapPages measureZone(const Zone& zone, const BlockIndex& index, const Residency& pages);

// Makes the resident parts add up to the kernel's own figure.
HeapPages fittedTo(uint64_t resident, HeapPages pages);

// The resident pages of a zone that only a few small blocks keep there.
RangeSet findPinnedPages(const Zone& zone, const BlockIndex& index, const Residency& pages);

}  // namespace memwalk
