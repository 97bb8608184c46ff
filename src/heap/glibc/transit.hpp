#pragma once

#include <map>
#include <set>
#include <span>

#include "target/image.hpp"
#include "target/thread.hpp"

namespace memwalk::glibc {

// What the threads that may be inside malloc, realloc, memalign or free know of the blocks that
// they are handling. The program has no pointer to such a block for the moment.
struct Transit {
  struct Remapping {
    uint64_t oldBytes;
    uint64_t newBytes;
  };

  std::set<Address> registers;
  std::set<Address> recentWords;  // the registers, and the innermost frames
  // By their new start: mappings that mremap has just resized, whose headers have the old size.
  std::map<Address, Remapping> remappings;

  void add(std::span<const Thread* const> threads, const Image& image);
};

}  // namespace memwalk::glibc
