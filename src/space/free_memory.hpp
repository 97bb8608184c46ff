#pragma once

#include "heap/heap.hpp"
#include "space/residency.hpp"

namespace memwalk {

// Why one allocator's free memory is still resident. Each figure is of resident bytes.
struct FreeMemory {
  // A large free stretch that would be the top of the heap, but for a few blocks above it.
  struct PinnedTop {
    uint64_t bytes = 0;
    Range above;  // where those blocks are
    Tally blocks;
  };
  struct SizeClass {
    uint64_t slotBytes = 0;
    uint64_t freeBytes = 0;  // resident or not
  };

  // Pages that were given back or never used, and are resident as parts of huge pages. The figures
  // below leave them out.
  uint64_t refilled = 0;
  bool isHugeAdvised = false;  // the process asked for those

  uint64_t reclaimable = 0;
  uint64_t tops = 0;  // that a trim leaves alone
  uint64_t zonesWithTop = 0;
  uint64_t fastChunks = 0;  // glibc's free does not merge these, but a trim does
  std::optional<uint64_t> raisedMmapThreshold;
  PinnedTop pinnedTop;
  SizeClass fullestClass;  // the one with the most free slots, in bytes
};

FreeMemory explainFreeMemory(std::string_view allocator, const Heap& heap, const Target& target,
                             const Residency& pages);

}  // namespace memwalk
