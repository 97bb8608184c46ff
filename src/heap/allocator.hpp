#pragma once

#include <memory>
#include <span>
#include <vector>

#include "debuginfo/program.hpp"
#include "heap/block_index.hpp"
#include "heap/block_owner.hpp"
#include "heap/damage.hpp"
#include "heap/zone.hpp"
#include "target/target.hpp"

namespace memwalk {

class Plugin;

struct WalkOptions {
  bool listFreeBlocks = false;  // one by one, and not only as tallies
  std::vector<std::shared_ptr<const Plugin>> plugins;
};

// Memory outside any zone that a runtime's records account for, such as the JVM's code cache.
struct RuntimeArea {
  std::string name;
  std::string_view kind;  // as Owner::kind
  RangeSet memory;
};

// What a walk finds, besides the used blocks. Allocators append to it in turn.
struct HeapFacts {
  std::vector<Zone> zones;
  std::vector<BlockOwner> owners;
  std::vector<FreeBlock> freeBlocks;
  // Parts of zones that could not be walked. Any word there may be a live pointer.
  std::vector<Range> unread;
  // The live parts of stacks that lie in zones, as goroutines' do. They are roots.
  std::vector<Range> frames;
  // Allocator bookkeeping that belongs to no single zone.
  std::vector<Range> spare;
  std::vector<RuntimeArea> areas;  // unlike bookkeeping, they are scanned as roots
  // Used blocks that the allocator needs itself, or is in the act of handing over.
  std::vector<Address> heldBlocks;
  // Filled only with listFreeBlocks: bytes inside used or free blocks that the walk itself reads. A
  // snapshot keeps them even in MADV_DONTDUMP memory.
  std::vector<Range> stateInBlocks;
  // Set if a thread was changing the heap, so that a block may be on no list for the moment.
  std::optional<std::string> midUpdate;
  DamageList damage;
  Caveats caveats;

  // Lists the damage, and makes the answer incomplete with a warning that describes it.
  void report(Damage found);
  RangeSet bookkeeping() const;
  // The memory that belongs to the allocators.
  RangeSet owned() const;
  // The part of that which is not scanned for roots.
  RangeSet claimed() const;
};

// Reads one kind of allocator, and knows nothing of leaks, reports or other allocators.
// To add one, give it a folder and a line in allocators/registry.cpp.
class Allocator {
 public:
  virtual ~Allocator() = default;

  // As reports spell it.
  virtual std::string_view name() const = 0;

  // False for an allocator that is only ever used beside the process's malloc, such as a pool.
  // Finding one says nothing about which malloc the process has.
  virtual bool mayBeMalloc() const { return true; }

  // Finds the allocator's state. Returns true if the state can be read, or if the allocator was
  // clearly never used. For a live process this is called twice: while the process runs, only to
  // prepare busyThreads, and again on the copied image. Keeps no pointer into `program`.
  virtual bool locate(const Program& program) = 0;

  // The threads that are inside the allocator just now. Runs during the pause.
  virtual std::vector<pid_t> busyThreads(std::span<const Thread> threads,
                                         const Memory& memory) const = 0;

  // Damage is never thrown: it goes to `facts.report`, beside whatever could be read.
  virtual void walk(const Target& target, const WalkOptions& options, std::vector<Span>& spans,
                    HeapFacts& facts) const = 0;
};

}  // namespace memwalk
