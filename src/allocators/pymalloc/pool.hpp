#pragma once

#include <optional>

#include "allocators/pymalloc/layout.hpp"
#include "target/memory.hpp"

namespace memwalk::pymalloc {

struct Pool {
  Range range;
  Address freeList;
  uint32_t arenaIndex;
  uint32_t blockBytes;
  uint32_t carvedBlocks;  // the rest have never been used
  uint32_t usedBlocks;

  Range carved() const {
    return Range::sized(range.start + PoolHeader::kBytes, uint64_t{carvedBlocks} * blockBytes);
  }
  uint64_t freshBlocks() const { return (range.end - carved().end) / blockBytes; }

  // Whether the free list has just the carved blocks that the header does not count as used.
  // `linkAt` reads a pointer in the pool. A list that ends in time has no block twice.
  template <class LinkAt>
  bool balances(LinkAt linkAt) const {
    if (usedBlocks > carvedBlocks) return false;
    const Range blocks = carved();
    Address block = freeList;
    for (uint32_t left = carvedBlocks - usedBlocks; left > 0; --left) {
      if (!blocks.contains(block) || static_cast<uint32_t>(block - blocks.start) % blockBytes != 0)
        return false;
      block = linkAt(block);
    }
    return !block;
  }
};

// Nothing, unless the sizes in the header agree with each other and with the geometry.
std::optional<Pool> readPool(const Memory& memory, Address start, const Geometry& geometry);

}  // namespace memwalk::pymalloc
