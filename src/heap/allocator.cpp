#include "heap/allocator.hpp"

namespace memwalk {

void HeapFacts::report(Damage found) {
  caveats.incomplete(found.describe());
  damage.add(std::move(found));
}

RangeSet HeapFacts::bookkeeping() const {
  std::vector<Range> ranges = spare;
  for (const Zone& zone : zones)
    ranges.insert(ranges.end(), zone.bookkeeping.begin(), zone.bookkeeping.end());
  return RangeSet(std::move(ranges));
}

RangeSet HeapFacts::owned() const {
  std::vector<Range> ranges;
  for (const Zone& zone : zones)
    ranges.insert(ranges.end(), zone.memory.begin(), zone.memory.end());
  return RangeSet(std::move(ranges)) | bookkeeping() | RangeSet(unread);
}

RangeSet HeapFacts::claimed() const { return owned() - RangeSet(unread) - RangeSet(frames); }

}  // namespace memwalk
