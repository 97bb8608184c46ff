#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "base/tally.hpp"

namespace memwalk {

// How much memory a set of addresses takes, in bytes. A figure that the target does not give is
// unset.
struct Footprint {
  using Figure = std::optional<uint64_t>;

  uint64_t reserved = 0;
  Figure committed;
  Figure resident;
  Figure swapped;
  // Parts of `resident`.
  Figure dirty;
  Figure anonymous;
  Figure huge;
  Figure proportional;  // each page divided among the processes that map it
  Figure dumped;        // how much of it a plain core contains
  Figure locked;        // the part of `resident` that mlock or mlockall holds
  // These two add up to `resident`.
  Figure privateBytes;
  Figure sharedBytes;
  Figure copyOnWrite;  // the part of `anonymous` that a parent or child still shares
  Figure lazyFree;     // given back with MADV_FREE, for the kernel to take when it needs it

  // The anonymous pages that no other process shares.
  Figure own() const {
    return anonymous && copyOnWrite ? *anonymous - std::min(*anonymous, *copyOnWrite) : anonymous;
  }

  Footprint& operator+=(const Footprint& other);

  static void jsonFields(auto& self, auto& field) {
    field("reserved", self.reserved);
    field("committed", self.committed);
    field("resident", self.resident);
    field("dirty", self.dirty);
    field("swapped", self.swapped);
    field("anonymous", self.anonymous);
    field("huge", self.huge);
    field("proportional", self.proportional);
    field("locked", self.locked);
    field("private", self.privateBytes);
    field("shared", self.sharedBytes);
    field("copy_on_write", self.copyOnWrite);
    field("lazy_free", self.lazyFree);
    field.ifSet("dumped", self.dumped);
  }
};

// Where the bytes of a heap are.
struct HeapPages {
  uint64_t residentUsed = 0;
  uint64_t residentFree = 0;
  uint64_t residentBookkeeping = 0;
  uint64_t swappedFree = 0;
  uint64_t returnedFree = 0;  // given back, or never touched
  // Two parts of `residentFree`. `reclaimable` is what `trimCall` would give back to the kernel.
  // `pinned` cannot be given back, because it shares its pages with a few small used blocks,
  // `pinnedBy`.
  std::optional<uint64_t> reclaimable;
  std::optional<std::string> trimCall;
  uint64_t pinned = 0;
  Tally pinnedBy;
  uint64_t lockedFree = 0;  // of `residentFree`: what a trim would give back, were it not locked

  HeapPages& operator+=(const HeapPages& other);

  static void jsonFields(auto& self, auto& field) {
    field("resident_used", self.residentUsed);
    field("resident_free", self.residentFree);
    field("resident_bookkeeping", self.residentBookkeeping);
    field("swapped_free", self.swappedFree);
    field("returned_free", self.returnedFree);
    field("reclaimable", self.reclaimable);
    field("trim_call", self.trimCall);
    field("pinned", self.pinned);
    field("pinned_by", self.pinnedBy);
    field("locked_free", self.lockedFree);
  }
};

// Adds to a sum that stays unset until something is known.
template <class Value>
void accumulate(std::optional<Value>& sum, const std::optional<Value>& more) {
  if (more) (sum ? *sum : sum.emplace()) += *more;
}

}  // namespace memwalk
