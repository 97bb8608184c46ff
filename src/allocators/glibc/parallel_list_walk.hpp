#pragma once

#include <span>

#include "allocators/glibc/links.hpp"

namespace memwalk::glibc {

// Blocks that follow each other on one fastbin, and have been removed from the used blocks.
struct ListSegment {
  uint32_t zone;
  uint64_t usable;  // of each block
  Address next;     // the block after them, or the first if there are none
  Address last;
  uint64_t blocks = 0;
};

// Following a long list is slow, because each link is a cache miss that must wait for the one
// before. So many walkers start at once, from blocks all over the heap, and each follows links
// until it reaches a block that another walker has taken. Each walker yields one segment.
//
// Extends each of `lists` by the segments that it leads into, and marks the blocks of the other
// segments as used again. A list gets the same blocks as it would link by link, but may stop short
// of its end.
void walkListsInParallel(FreeListReader& reader, Links links, std::span<ListSegment> lists);

}  // namespace memwalk::glibc
