#pragma once

#include <span>

#include "allocators/glibc/links.hpp"

namespace memwalk::glibc {

struct Arena {
  Address state;
  uint32_t zone;
  Tally freeByHeaders;  // which its bins must add up to
  bool wholeWalk = true;
  bool locked = false;
  bool hasCrashed = false;  // its process has, perhaps over a link in this arena
};

void voteOnFastbins(const FreeListReader& reader, std::span<const Arena> arenas, LinkVote& vote);

// Reads the fast, unsorted, small and large bins of every arena.
void readBins(FreeListReader& reader, std::span<const Arena> arenas, Links links);

}  // namespace memwalk::glibc
