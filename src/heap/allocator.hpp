#pragma once

#include <memory>
#include <span>
#include <vector>

#include "heap/block_index.hpp"
#include "heap/site.hpp"
#include "heap/zone.hpp"
#include "target/target.hpp"

namespace memwalk {

class Plugin;

struct WalkOptions {
  bool listFreeBlocks = false;  // one by one, and not only as tallies
  std::vector<std::shared_ptr<const Plugin>> plugins;
};

// What a walk finds, besides the used blocks. Allocators append to it in turn.
struct HeapFacts {
  std::vector<Zone> zones;
  std::vector<FreeBlock> freeBlocks;
  // Parts of zones that could not be walked. Any word there may be a live pointer.
  std::vector<Range> unread;
  // Bookkeeping that no zone is left to own.
  std::vector<Range> spare;
  // Used blocks that the allocator needs itself, or is in the act of handing over.
  std::vector<Address> heldBlocks;
  // With listFreeBlocks: what the walk needs that lies inside a block, used or free. A snapshot
  // keeps it even in MADV_DONTDUMP memory.
  std::vector<Range> stateInBlocks;
  // Set if a thread was changing the heap, so that a block may be on no list for the moment.
  std::optional<std::string> midUpdate;
  Caveats caveats;

  RangeSet bookkeeping() const;
  // What belongs to the allocators, and so is no root.
  RangeSet claimed() const;
};

// Reads one kind of allocator, and knows nothing of leaks, reports or other allocators.
// To add one, give it a folder and a line in registry.cpp.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // As reports spell it.
  virtual std::string_view name() const = 0;

  // False for one that lives beside the process's malloc, so that finding it says nothing of that.
  virtual bool mayBeMalloc() const { return true; }

  // Finds its state, and returns whether it can read that, or can tell that it was never used. It
  // is asked twice for a live process: while that runs, for the sake of busyThreads alone, and
  // again on the image. It keeps no pointer into `site`.
  virtual bool locate(const Site& site) = 0;

  // The threads that are inside it just now. Runs during the pause.
  virtual std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                         const Memory& memory) const = 0;

  // Damage is never thrown: it ends in `facts.caveats`, beside whatever could be read.
  virtual void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
                    HeapFacts& facts) const = 0;
};

// The allocators that the target has, located.
std::vector<std::unique_ptr<Allocator>> locateAllocators(const Site& site,
                                                         const WalkOptions& options);
bool isBuiltInAllocator(std::string_view name);

}  // namespace memwalk
