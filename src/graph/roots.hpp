#pragma once

#include <vector>

#include "heap/heap.hpp"

namespace memwalk {

// Where the program may keep pointers, outside the heap.
struct Roots {
  RangeSet data;    // modules' data, TLS, and every other mapping that it has written
  RangeSet stacks;  // the live part of each
  std::vector<std::byte> registers;
  // Those of the threads that were left asleep, and the stack just below each such thread.
  uint64_t unknownRegisters = 0;
  RangeSet sleepersDeadFrames;
  // Blocks that are in use whatever points at them: glibc's own, and those that serve as stacks.
  std::vector<Address> blocks;
  std::vector<Block> lenders;        // that an allocator has made its own heap of
  std::vector<Address> intentional;  // in blocks that the program keeps on purpose
  Caveats caveats;
};

Roots findRoots(const Target& target, const Heap& heap);

}  // namespace memwalk
