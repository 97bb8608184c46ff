#pragma once

#include <string>
#include <vector>

#include "allocators/glibc/broken_header.hpp"
#include "allocators/glibc/parameters.hpp"
#include "heap/damage.hpp"

namespace memwalk::glibc {

// Memory that an arena got from the system in one piece: the brk heap, or one 64 MiB heap.
struct Stretch {
  size_t arena;  // its position in the ring
  Range memory;
  Run run;
  Range reserve;  // beyond `memory`, for it to grow into
};

struct WalkedStretch {
  BlockMap blocks;
  WalkedChunks chunks;
  std::vector<Range> memory;  // less what the program took with sbrk for itself
  Range top;                  // the top chunk, if it is here
  std::vector<BrokenHeader> brokenHeaders;
};

// A thread arena's heaps. `problem` is set if their list breaks off.
std::vector<Stretch> findHeaps(const Target& target, const Layout& layout, size_t position,
                               Address arena, std::optional<Damage>& problem);

// The main arena's memory. Once brk has failed, nothing lists that, so it is sought in `unclaimed`.
std::vector<Stretch> findMainStretches(const Target& target, const Instance& instance,
                                       const std::optional<Parameters>& parameters,
                                       const RangeSet& unclaimed, std::optional<Damage>& problem);

WalkedStretch walkStretch(const Image& image, const Layout& layout, const Stretch& stretch);

}  // namespace memwalk::glibc
