#pragma once

#include <optional>
#include <vector>

#include "debuginfo/module.hpp"

namespace memwalk::sgen {

// What the collector's variables lead to.
struct State {
  RangeSet variables;  // of its module
  Range nursery;
  Range scanStarts;    // a table of some objects in the nursery, alive or not
  RangeSet fragments;  // the parts of the nursery that are free, and still hold old bytes
  std::vector<Range> grayQueues;  // with the objects that past collections have marked
  std::vector<Address> majorBlocks;
  std::vector<Address> emptyBlocks;
  std::vector<Address> largeObjects;
  uint64_t largeHeaderBytes = 0;  // before each of them
  Address brokenLink;             // where their list ends too soon
};

// Mono exports none of these variables and is often stripped, so they are found by their shapes.
// Nothing if the nursery or the major heap is not found, or its objects make no sense.
std::optional<State> findState(const Image& image, const Module& module);

inline constexpr uint64_t kLargeSectionBytes = kMiB;

// A section of large objects begins with a pointer to the map of its chunks, which follows it.
inline bool isLargeSection(const Image& image, Address start) {
  return start.isAligned(kLargeSectionBytes) && image.pointer(start + 16) == start + 24;
}

// By the record before it. 0 if that makes no sense.
uint64_t sizeOfLargeObject(const Image& image, Address object);

}  // namespace memwalk::sgen
