#pragma once

#include "heap/block_index.hpp"
#include "heap/go/state.hpp"

namespace memwalk::go {

// The largest object that has no header, and whose pointer bits fit in one word.
inline constexpr uint64_t kLargestWithoutHeader = 512;

// The collector's own record of which words are pointers, at one bit a word. It counts the first
// word of an interface as no pointer.
class PointerBits {
 public:
  PointerBits(const State& state, const BlockIndex& index);

  // Known from Go 1.22, for a small object with pointers.
  std::optional<uint64_t> of(const Block& block) const;
  // The type is small.
  uint64_t of(const GoType& type) const;
  // Whether a word of a global or of an object is known to be no pointer.
  bool isScalar(Address place) const;

 private:
  struct Section {
    Range range;
    Address bits;
  };

  uint64_t read(const Block& block, uint64_t trailerBytes) const;

  const Image& image_;
  const BlockIndex& index_;
  std::vector<Section> sections_;
  std::optional<uint64_t> trailerBytes_;  // what follows the bits at a span's end
};

}  // namespace memwalk::go
