#pragma once

#include <elf.h>

#include "debuginfo/module.hpp"

namespace memwalk {

// The part of a module's variables in which an allocator's state is sought. Of a very large
// segment that is its two ends: the middle is mostly the program's arrays.
inline RangeSet searchedVariables(const Module& module) {
  constexpr uint64_t kEndBytes = 16 * kMiB;
  const RangeSet constants({module.segment(PT_GNU_RELRO).value_or(Range())});
  std::vector<Range> ends;
  for (const Range range : module.data() - constants) {
    const uint64_t bytes = std::min(kEndBytes, range.size());
    ends.push_back(Range::sized(range.start, bytes));
    ends.push_back({range.end - bytes, range.end});
  }
  return RangeSet(std::move(ends));
}

// Calls `visit` with the address and value of each word in `ranges` that is not null.
template <class Visit>
void forEachPointer(const Image& image, const RangeSet& ranges, Visit visit) {
  const unsigned wordBytes = image.wordBytes();
  for (const Range whole : ranges) {
    for (const Extent& extent : image.extentsIn(whole)) {
      const Range part = extent.range.clippedTo({whole.start.alignedUp(wordBytes), whole.end});
      forEachWord(extent.bytes(part), wordBytes, [&](size_t offset, uint64_t word) {
        if (word != 0) visit(part.start + offset, Address{word});
      });
    }
  }
}

}  // namespace memwalk
