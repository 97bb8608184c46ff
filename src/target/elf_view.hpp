#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/address.hpp"
#include "base/bytes.hpp"

namespace memwalk {

// This much of the start of an ELF file holds its program headers and its build id.
inline constexpr uint64_t kElfHeadBytes = 4 * kKiB;

// The headers of a little-endian ELF file of either class, or of its first pages.
struct ElfView {
  struct Segment {
    uint32_t type;
    uint32_t flags;
    uint64_t fileOffset;
    uint64_t fileBytes;
    Range range;
  };
  struct Note {
    std::string_view owner;
    uint32_t type;
    Bytes data;
  };

  unsigned type;
  unsigned machine;
  unsigned wordBytes;
  std::vector<Segment> segments;
  std::vector<Note> notes;  // those that are there whole; they point into the parsed bytes

  static bool hasMagic(Bytes bytes);
  // Throws Error for more headers than a core may have, which a few pages cannot hold.
  static std::optional<ElfView> parse(Bytes bytes);

  Bytes buildId() const;
};

}  // namespace memwalk
