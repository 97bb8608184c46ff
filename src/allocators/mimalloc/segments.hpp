#pragma once

#include <vector>

#include "allocators/mimalloc/page.hpp"
#include "allocators/mimalloc/state.hpp"

namespace memwalk::mimalloc {

struct Segment {
  Address start;
  Range memory;   // with what alignment and rounding added
  Address owner;  // a thread pointer; null once abandoned
  uint64_t pagesInUse;
  std::vector<Page> pages;
  std::vector<Range> freeSpans;
  std::vector<BadRecord> badRecords;
};

struct Segments {
  const Layout* layout;
  std::vector<Segment> inUse;
  std::vector<Range> freed;  // but still mapped, with their headers
};

// The addresses that bear the cookie, in whichever word of a header.
std::vector<Address> findSegmentHeaders(const Image& image, const State& state);

// Reads the segments by the layout that fits best. Nothing, if none fits or two fit equally.
std::optional<Segments> readSegments(const Image& image, const State& state,
                                     std::span<const Address> headers);

}  // namespace memwalk::mimalloc
