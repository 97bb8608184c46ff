#pragma once

#include "allocators/mimalloc/segments.hpp"

namespace memwalk::mimalloc {

// What mimalloc holds outside the segments in use.
struct Reserve {
  std::vector<Vacant> vacant;
  std::vector<Range> slack;    // of an arena, after a huge segment
  std::vector<Range> missing;  // an arena has handed it out, yet no segment is there
  std::vector<Range> arenaRecords;
};

Reserve findReserve(const Target& target, const State& state, const Segments& segments);

// The free spans of `segment`, cut where their state changes.
std::vector<Vacant> vacantSpans(const Image& image, const Segment& segment, const Layout& layout);

}  // namespace memwalk::mimalloc
