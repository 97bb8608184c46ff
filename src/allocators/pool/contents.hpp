#pragma once

#include <span>
#include <vector>

#include "base/range_set.hpp"

namespace memwalk::pool {

// What one pool holds, or several that are shown as one zone.
struct Contents {
  std::vector<Range> chunks;  // in address order
  std::vector<Range> ranges;  // as declared
  uint64_t misuses = 0;
};

// Joins pools, as a server may make one for each request. One that lies in another's chunks stays
// apart from that one. `pools` come oldest first.
std::vector<Contents> mergeDisjoint(std::vector<Contents> pools);

// Where several pools carve up one range side by side, leaves it to the first, less the others'
// chunks. Then no byte is free twice, or both free and in use.
void divideSharedRanges(std::span<Contents> pools);

}  // namespace memwalk::pool
