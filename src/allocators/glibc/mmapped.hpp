#pragma once

#include <vector>

#include "allocators/glibc/layout.hpp"
#include "allocators/glibc/transit.hpp"
#include "base/tally.hpp"
#include "target/image.hpp"

namespace memwalk::glibc {

struct MmappedChunk {
  Range mapping;
  Range block;
  bool isInTransit = false;  // a thread inside malloc has its mapping or its header in a register
};

// Large blocks have a mapping each and are on no list, so every unclaimed page is tried for their
// header. A program's data can look like such a header, so the result is checked against
// `expected`, malloc's own count.
std::vector<MmappedChunk> findMmappedChunks(const Image& image, const Layout& layout,
                                            const RangeSet& unclaimed, const RangeSet& writable,
                                            const Transit& transit, std::optional<Tally> expected);

// Whether malloc's own count confirms `chunks`. It counts a chunk a little after mapping it and a
// little before unmapping it, with no lock, so it may lack those that are in transit.
bool agreesWithCount(const Layout& layout, const std::vector<MmappedChunk>& chunks, Tally expected);

Tally mappingsOf(const std::vector<MmappedChunk>& chunks);

}  // namespace memwalk::glibc
