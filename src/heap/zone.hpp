#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/range_set.hpp"
#include "base/tally.hpp"

namespace memwalk {

// One actual chain of free blocks.
struct FreeBin {
  Tally tally;
  uint64_t smallest = UINT64_MAX;
  uint64_t largest = 0;
  std::optional<pid_t> thread;  // whose cache it is in

  void add(uint64_t bytes, uint64_t times = 1) {
    tally += {times, times * bytes};
    smallest = std::min(smallest, bytes);
    largest = std::max(largest, bytes);
  }
};

// The bins of one kind.
struct FreeList {
  std::string name;
  std::vector<FreeBin> bins;  // none is empty

  Tally tally() const {
    Tally total;
    for (const FreeBin& bin : bins) total += bin.tally;
    return total;
  }
};

struct FreeBlock {
  Range range;
  uint32_t zone;
  uint32_t list;  // in the zone's freeLists
};

// What an allocator would give back to the kernel if the program asked it to.
struct Trim {
  std::string call;  // how to ask
  RangeSet released;
  Range unmapped;  // where it unmaps what it releases, which works on locked pages too
  Range keptTop;   // free space at the end of the zone that it leaves alone
  // Set if the allocator has raised the size from which a block gets a mapping of its own.
  std::optional<uint64_t> raisedMmapThreshold;
};

// A part of an allocator's memory that it manages as one: a glibc arena, for instance.
struct Zone {
  std::string allocator;
  std::string name;
  // The memory that the zone has taken from the system. Each byte is used, free, unread or else
  // overhead.
  RangeSet memory;
  // Its state and its reserves, outside `memory`. Pointers there keep nothing alive.
  std::vector<Range> bookkeeping;
  Tally used;
  std::vector<FreeList> freeLists;
  uint64_t unreadBytes = 0;  // that could not be walked because of damage
  bool managed = false;      // a collector frees its blocks
  std::optional<Trim> trim;  // unset if it has no such call, or the effect cannot be foreseen
  // Its allocator is the program's own, and may take its memory from another zone's blocks.
  bool mayNest = false;
  // Addresses that the zone's allocator keeps track of. If another zone's block contains one, that
  // block is reachable.
  std::vector<Address> anchors;
  // Of the heap's owners, the one that frees all of its blocks at once. None of them can be lost.
  std::optional<uint32_t> owner;

  // Set by nestZones and tallyZones.
  uint32_t depth = 0;      // of its spans
  RangeSet lent;           // to the zones inside it
  uint64_t lentBytes = 0;  // of `used`

  // Without what nested zones use, so that a sum over all zones counts each byte once.
  Tally ownUsed() const { return {used.blocks, used.bytes - lentBytes}; }
  RangeSet ownMemory() const { return memory - lent; }

  Tally free() const {
    Tally total;
    for (const FreeList& list : freeLists) total += list.tally();
    return total;
  }
};

}  // namespace memwalk
