#pragma once

#include <optional>
#include <vector>

#include "allocators/pymalloc/layout.hpp"
#include "target/image.hpp"

namespace memwalk::pymalloc {

struct Arena {
  Range range;
  Range carved;  // the pools that have had a header written
  Geometry geometry;
  uint32_t index;
  uint32_t freePools;  // those never carved included

  uint64_t freshPools() const { return (range.end - carved.end) / geometry.poolBytes; }
};

struct ArenaTable {
  Address start;
  std::vector<Arena> arenas;  // sorted, disjoint, and at least one
  std::vector<Address> badRecords;
};

// Nothing, unless most of what lies at `start` reads as records, and some arena's pools agree.
std::optional<ArenaTable> readArenaTable(const Image& image, Address start);

}  // namespace memwalk::pymalloc
