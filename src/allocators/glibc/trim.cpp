#include "allocators/glibc/trim.hpp"

namespace memwalk::glibc {

void addFreeRuns(const Layout& layout, const BlockMap& used, std::vector<Range>& runs) {
  for (const Range gap : used.gaps(layout.pageBytes)) {
    runs.push_back({gap.start - layout.header(), gap.end - layout.header()});
  }
}

RangeSet releasedByTrim(const Layout& layout, const RangeSet& free, Range top, bool topShrinks) {
  const uint64_t links = 3 * layout.header();  // what a large free chunk keeps at its start
  std::vector<Range> released;
  for (const Range chunk : free) {
    if (chunk.overlaps(top) && !topShrinks) continue;
    released.push_back({(chunk.start + links).alignedUp(layout.pageBytes),
                        chunk.end.alignedDown(layout.pageBytes)});
  }
  return RangeSet(std::move(released));
}

}  // namespace memwalk::glibc
