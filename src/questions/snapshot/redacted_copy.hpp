#pragma once

#include "target/target.hpp"

namespace memwalk {

// A copy of a target in which the hidden memory is zeros, except for the parts that are restored.
class RedactedCopy {
 public:
  // `hidden` lies in the extents of `original`, which outlives this.
  RedactedCopy(const Target& original, RangeSet hidden);

  const RangeSet& hidden() const { return hidden_; }
  const Target& target() const { return copy_; }

  // Marks the hidden memory as missing, so that reports on the copy warn of it.
  void addGap() { copy_.image.value().addGaps(hidden_, Gap::Reason::Redacted); }

  // Restores whatever part of `range` is hidden.
  void keep(Range range);

  // Restores each word of `width` bytes, counted from the start of `range`, for which
  // `isWanted(address, value)` holds.
  template <class Test>
  void keepWords(Range range, unsigned width, Test isWanted) {
    for (const Range stretch : hidden_.near(range)) {
      const Range part = stretch.clippedTo(range);
      for (Address at = range.start + roundDown(part.start - range.start, width);
           at < part.end && at + width <= range.end; at += width) {
        const uint64_t value = width == original_.wordBytes()
                                   ? original_.word(at)
                                   : original_.integer(at, width).value_or(0);
        if (value != 0 && isWanted(at, value)) keep(Range::sized(at, width));
      }
    }
  }

 private:
  struct Piece {
    Range range;
    std::byte* data;
  };

  const Image& original_;
  RangeSet hidden_;
  std::vector<Piece> pieces_;  // one for each range of `hidden_`
  Target copy_;
};

}  // namespace memwalk
