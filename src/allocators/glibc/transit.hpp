#pragma once

#include <map>
#include <set>
#include <span>

#include "target/image.hpp"
#include "target/target.hpp"
#include "target/thread.hpp"

namespace memwalk::glibc {

// The addresses held by threads that may be inside malloc, realloc, memalign or free. For that
// moment, the program itself has no pointer to the block that is being handled.
struct Transit {
  struct Remapping {
    uint64_t oldBytes;
    uint64_t newBytes;
  };

  std::set<Address> registers;
  std::set<Address> recentWords;  // the registers, and the innermost frames
  // By their new start: mappings that mremap has just resized, whose headers have the old size.
  std::map<Address, Remapping> remappings;

  void add(std::span<const Thread* const> threads, const Target& target);
};

}  // namespace memwalk::glibc
