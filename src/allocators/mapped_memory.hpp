#pragma once

#include "base/range_set.hpp"
#include "target/target.hpp"

namespace memwalk {

// Every address that the target has mapped, whether or not its image has the bytes.
inline RangeSet mappedMemory(const Target& target) {
  std::vector<Range> ranges;
  ranges.reserve(target.regions.size());
  for (const Region& region : target.regions) ranges.push_back(region.range);
  return RangeSet(std::move(ranges));
}

}  // namespace memwalk
