#pragma once

#include <vector>

#include "allocators/mimalloc/v3/layout.hpp"
#include "debuginfo/module.hpp"
#include "target/target.hpp"

namespace memwalk::mimalloc::v3 {

struct PageMap {
  Range root;    // its pointers to leaves
  Range memory;  // the mapping that has the root and the first leaf
};

// Slices side by side that the map gives to one record.
struct MapEntry {
  Range slices;
  Address record;
};

struct MapContents {
  std::vector<MapEntry> entries;  // ascending
  std::vector<Range> leaves;
  std::vector<Address> badLeaves;  // the slots of the root that hold them
};

// mimalloc 3 makes its map as it is loaded, and one of the module's variables points at it.
std::optional<PageMap> findPageMap(const Target& target, const Module& module);

MapContents readPageMap(const Image& image, const PageMap& map);

}  // namespace memwalk::mimalloc::v3
