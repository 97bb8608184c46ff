#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/tally.hpp"

namespace memwalk {

// What some addresses cost, in bytes. A figure that the source does not tell is unset.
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
  Figure dumped;        // what a plain core has of it
  Figure locked;        // the part of `resident` that mlock or mlockall holds

  Footprint& operator+=(const Footprint& other);
};

// Where the bytes of a heap are.
struct HeapPages {
  uint64_t residentUsed = 0;
  uint64_t residentFree = 0;
  uint64_t residentBookkeeping = 0;
  uint64_t swappedFree = 0;
  uint64_t returnedFree = 0;  // given back, or never touched
  // Of `residentFree`: what `trimCall` would give back, and what shares its page with a few small
  // blocks, `pinnedBy`.
  std::optional<uint64_t> reclaimable;
  std::optional<std::string> trimCall;
  uint64_t pinned = 0;
  Tally pinnedBy;
  uint64_t lockedFree = 0;  // of `residentFree`: what a trim would give back, were it not locked

  HeapPages& operator+=(const HeapPages& other);
};

// Adds to a sum that stays unset until something is known.
template <class Value>
void accumulate(std::optional<Value>& sum, const std::optional<Value>& more) {
  if (more) (sum ? *sum : sum.emplace()) += *more;
}

}  // namespace memwalk
