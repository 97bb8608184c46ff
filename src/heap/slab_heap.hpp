#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "heap/allocator.hpp"

namespace memwalk {

// Slots of one size, end to end. A large block is a slab of one slot.
struct Slab {
  Address start;
  uint64_t slotBytes;
  uint64_t slots;
  uint32_t zone;
  SpanTraits traits;

  Range range() const { return Range::sized(start, slotBytes * slots); }
};

// Where a free slot is counted.
struct FreePlace {
  uint32_t list;                // in its zone's freeLists
  std::optional<pid_t> thread;  // whose cache it is in
};

// Free slots, each with the address of the next in its first word.
struct Chain {
  Address head;
  FreePlace place;
  uint64_t slotBytes;  // 0 allows any
  const char* name;    // for a message: "a tcmalloc thread cache"
};

// Works out the used and free blocks of an allocator that cuts memory into slots. Every slot starts
// out used, and is released when a free list is found to have it.
class SlabHeap {
 public:
  // The zones have their memory and their (empty) free lists. A slab that lies outside its zone, or
  // overlaps another, is reported as damage and left out.
  SlabHeap(std::string_view allocator, const Image& image, const WalkOptions& options,
           HeapFacts& facts, std::vector<Slab> slabs);

  // The used slot that starts at `slot`, or an empty range.
  Range usedSlotAt(Address slot) const;

  // Whether `address` lies among the slabs but in no used slot, as a released slot does.
  bool isFree(Address address) const;
  // Returns false, and does nothing, unless a used slot of that size (0: any) starts there.
  bool release(Address slot, FreePlace place, uint64_t slotBytes = 0);
  // Releases the slots of each chain, and reports the chains that are broken. The chains are
  // followed in turn, a step at a time, so that their cache misses overlap.
  void releaseChains(std::span<const Chain> chains);
  // For a slot that the allocator uses itself: it counts as overhead, and is not scanned.
  void withdraw(Address slot);
  // Counts free memory that is in no slab: `count` blocks, end to end from `first`.
  void addFree(Range first, uint32_t zone, FreePlace place, uint64_t count = 1);

  // Lists the damage and marks the walk incomplete. Only the first few get a warning each.
  void reportDamage(Damage damage);
  // The same, and has `range` scanned as a root. It is in `zone` but in no slab.
  void reportUnread(Range range, uint32_t zone, Damage damage);

  void finish(std::vector<Span>& spans) &&;

 private:
  // Zone, list, thread and size class.
  using BinKey = std::tuple<uint32_t, uint32_t, std::optional<pid_t>, uint64_t>;
  struct RecentBin {
    BinKey key;
    FreeBin* bin = nullptr;
  };

  std::vector<Slab> soundSlabs(std::vector<Slab> slabs);
  // Null unless one of its slots starts at `slot`.
  const Slab* slabOf(Address slot) const;
  void reportBrokenChain(const Chain& chain, Address from, Address to);
  bool take(Address slot, FreePlace place, uint64_t slotBytes, RecentBin& recent);
  void record(Range block, uint32_t zone, FreePlace place, RecentBin& recent);

  std::string_view allocator_;
  const Image& image_;
  const WalkOptions& options_;
  HeapFacts& facts_;
  unsigned problems_ = 0;
  std::vector<Slab> slabs_;  // in address order
  SpanTable spans_;
  std::map<BinKey, FreeBin> bins_;
  RecentBin recent_;
};

}  // namespace memwalk
