#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/range_set.hpp"
#include "target/page_run.hpp"

namespace memwalk {

// The pages of `runs` that are in one of `states`.
inline RangeSet selectPages(std::span<const PageRun> runs,
                            std::initializer_list<PageState> states) {
  std::vector<Range> ranges;
  for (const PageRun& run : runs) {
    if (std::ranges::count(states, run.state) != 0) ranges.push_back(run.range);
  }
  return RangeSet(std::move(ranges));
}

}  // namespace memwalk
