#pragma once

#include <vector>

#include "graph/unseen_pointers.hpp"
#include "heap/heap.hpp"

namespace memwalk {

// A local array of characters or numbers. What the program has not written of it still holds the
// frames of calls that were over before its function began. So a pointer in it to a block that is
// older than its function is stale, and only one to a newer block may have been put there on
// purpose.
struct PlainArray {
  Range range;
  Address callSite;  // from which its function was called
};

// Where the program may keep pointers, outside the heap.
struct Roots {
  RangeSet data;    // modules' data, TLS, and every other mapping that it has written
  RangeSet stacks;  // the live part of each
  std::vector<PlainArray> plainArrays;  // within those
  std::vector<std::byte> registers;
  std::vector<std::byte> inKernel;  // words that it keeps for the program
  UnseenPointers unseen;
  RangeSet sleepersDeadFrames;  // just below each thread that was left asleep
  // Blocks that are in use whatever points at them: glibc's own, and those that serve as stacks.
  std::vector<Address> blocks;
  // The TLS of threads that have ended. glibc keeps these blocks, but what is in them is dead.
  std::vector<BlockNumber> endedTls;  // ascending
  std::vector<Block> lenders;         // that an allocator has made its own heap of
  std::vector<Address> intentional;   // in blocks that the program keeps on purpose
  Caveats caveats;
};

Roots findRoots(const Target& target, const Heap& heap);

}  // namespace memwalk
