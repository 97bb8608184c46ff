#pragma once

#include <string>
#include <vector>

#include "allocators/glibc/layout.hpp"
#include "target/target.hpp"

namespace memwalk::glibc {

// One copy of glibc's malloc. A process has a second after dlmopen, or dlopen from a static one.
struct Instance {
  Layout layout;
  Address mainArena;
  bool initialised = true;  // it has been called
  Range data;               // the mapping that holds the main arena
  Range module;             // all of the library, or of the static program
};

std::vector<Instance> findInstances(const Target& target, const Memory& memory);

// Whether the main arena has had all its memory from brk.
bool isContiguous(const Instance& instance, const Memory& memory);

struct ArenaRing {
  std::vector<Address> arenas;  // the main one first, the others oldest first
  std::optional<Address> brokenAt;
};

ArenaRing readArenaRing(const Instance& instance, const Memory& memory);

}  // namespace memwalk::glibc
