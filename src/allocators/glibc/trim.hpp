#pragma once

#include <vector>

#include "allocators/glibc/layout.hpp"
#include "base/range_set.hpp"
#include "heap/block_map.hpp"

namespace memwalk::glibc {

// What malloc_trim(0) would do. It merges each fastbin chunk with its free neighbours, and drops
// the whole pages inside every free chunk but an arena's top. It leaves tcaches alone.

inline constexpr const char* kTrimCall = "malloc_trim(0)";

// Adds the runs of chunks between used ones that may hold a whole page, and the run at the end.
void addFreeRuns(const Layout& layout, const BlockMap& used, std::vector<Range>& runs);

// Each range of `free` is one chunk, once merged.
RangeSet releasedByTrim(const Layout& layout, const RangeSet& free, Range top, bool topShrinks);

}  // namespace memwalk::glibc
