#pragma once

#include <optional>
#include <vector>

#include "allocators/jemalloc/layout.hpp"
#include "target/memory.hpp"

namespace memwalk::jemalloc {

// Where an arena keeps its state and its records. The first one's also has the radix tree's leaves.
struct Base {
  Address record;
  uint32_t arenaIndex;
  Address hooks;  // the functions with which the arena maps and purges
  std::vector<Range> blocks;
  bool whole;  // or its list of blocks is broken
};

// The base block that has `address` in its first 2 MiB, or an empty range.
Range baseBlockAround(const Memory& memory, Address address);

// Nothing, unless `block` is the oldest of its base.
std::optional<Base> readBase(const Memory& memory, Range block, const Layout& layout);

}  // namespace memwalk::jemalloc
