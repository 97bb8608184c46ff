#pragma once

#include <vector>

#include "graph/unseen_pointers.hpp"
#include "heap/heap.hpp"
#include "target/annotations.hpp"

namespace memwalk {

class Unwinder;

// A place outside the heap where the program may keep pointers.
struct Root {
  enum class Kind : uint8_t {
    Data,           // the variables of the module `name`
    Mapping,        // any other memory that the program has written, by the mapping's `name`
    Stack,          // the live part of one
    Registers,      // of all threads
    Kernel,         // words that it keeps for the program
    Library,        // blocks that libc or an allocator uses, and those that serve as stacks
    Uncollectable,  // blocks that a collector was told never to free
    Intentional,    // blocks that the program says it keeps on purpose
  };

  Kind kind;
  std::string name;
  const Module* module = nullptr;
  pid_t thread = 0;
  // Set if this part of a stack is a PlainArray: the place that its function was called from.
  Address callSite;

  // What it holds: whatever `memory` and `words` point at, and `blocks`, which are ascending.
  RangeSet memory;
  std::vector<std::byte> words;
  std::vector<BlockNumber> blocks;

  bool isOfThread() const { return kind == Kind::Stack || kind == Kind::Registers; }
};

// The blocks of a BlockOwner.
struct OwnedBlocks {
  const BlockOwner* owner;
  std::vector<BlockNumber> records;
  // Its zone's blocks and those that they lie in, ascending. These are in use whatever points at
  // them. The others may be lost, together with their owner.
  std::vector<BlockNumber> inZone;
  std::vector<BlockNumber> parts;
};

// Where every search of the heap starts.
struct Roots {
  std::vector<Root> list;
  std::vector<OwnedBlocks> owned;  // in the order of the heap's owners
  // The TLS of threads that have ended, ascending. glibc keeps these blocks, and so does the
  // Library root, but what is in them is dead.
  std::vector<BlockNumber> endedTls;
  UnseenPointers unseen;
  RangeSet sleepersDeadFrames;  // just below each thread that was left asleep
  Caveats caveats;
};

// The heap of a runtime that is not walked, all of which is a root.
struct RuntimeHeap {
  Runtime runtime;
  RangeSet memory;
};

Roots findRoots(const Program& program, const Heap& heap, Unwinder& unwinder,
                const Annotations& annotations, std::span<const RuntimeHeap> runtimeHeaps);

}  // namespace memwalk
