#pragma once

#include "base/range_set.hpp"
#include "target/page_run.hpp"
#include "target/region.hpp"

namespace memwalk {

// A target's pages, sorted by where they are.
struct Residency {
  explicit Residency(const std::vector<PageRun>& pages, const std::vector<Region>& regions = {});

  RangeSet resident;
  RangeSet anonymous;  // of those
  RangeSet swapped;
  RangeSet locked;  // known only if the regions are given
};

}  // namespace memwalk
