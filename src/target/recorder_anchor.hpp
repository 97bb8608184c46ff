#pragma once

#include <optional>
#include <string>
#include <vector>

#include "target/target.hpp"

namespace memwalk {

// What the preloaded recorder tells of itself, as runtime/layout/recording.h describes.
struct RecorderAnchor {
  struct Segment {
    Range range;
    std::optional<uint64_t> offset;  // in the recording, if it is part of that
  };

  uint64_t version = 0;  // of another version than ours, nothing more is known
  uint64_t run = 0;
  std::string path;  // of the file that has the tables, if one does
  uint32_t stop = 0;
  uint32_t stopError = 0;
  std::vector<Segment> segments;
};

bool isOfPreloadedLibrary(const Region& region);
bool isInPreloadedLibrary(const Target& target, Address address);

// Nothing unless the target was asked to record.
std::optional<RecorderAnchor> findRecorderAnchor(const Target& target, const Memory& memory);

// The recorder's own mappings.
std::vector<Range> findRecorderMemory(const Target& target, const Memory& memory);

}  // namespace memwalk
