#pragma once

#include "base/range_set.hpp"
#include "target/target.hpp"

namespace memwalk {

// A target's pages, sorted by where they are.
struct Residency {
  explicit Residency(const Target& target);

  RangeSet resident;
  RangeSet anonymous;    // of those
  RangeSet copyOnWrite;  // of those
  RangeSet swapped;
  RangeSet locked;
  uint64_t pageBytes;
};

}  // namespace memwalk
