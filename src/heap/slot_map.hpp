#pragma once

#include <bit>

#include "base/address.hpp"
#include "base/mapping.hpp"

namespace memwalk {

// Which words of a span may be pointers, for a runtime that knows. Two bits for every four bytes.
class SlotMap {
 public:
  static constexpr uint64_t kSlotBytes = 4;
  static constexpr uint64_t kCellBytes = 32 * kSlotBytes;  // the most that a pattern covers

  enum Kind : uint8_t {
    kReference = 1,  // in the span's encoding
    kNative = 2,     // an integer, which may be the address of something outside the runtime's heap
    kUnknown = 3,    // either of those, or a plain pointer into that heap
  };

  explicit SlotMap(Range range) : start_(range.start), cells_(range.size() / kCellBytes + 2) {}

  // These take addresses within the range.

  void add(Address slot, Kind kind) {
    const uint64_t offset = slot - start_;
    cells_[offset / kCellBytes] |= patternOf(offset, kind);
  }

  // The slots of a small object, as patternOf() gives them.
  void addPattern(Address object, uint64_t pattern) {
    const uint64_t offset = object - start_;
    cells_[offset / kCellBytes] |= pattern << shiftOf(offset);
    cells_[offset / kCellBytes + 1] |= pattern >> 1 >> (63 - shiftOf(offset));
  }
  static uint64_t patternOf(uint64_t offset, Kind kind) {
    return uint64_t{kind} << shiftOf(offset);
  }

  // Calls `visit` with the address and the kind of each slot that starts in `range`, in order.
  template <class Visit>
  void forEach(Range range, Visit visit) const {
    const uint64_t end = range.end - start_;
    for (uint64_t at = range.start - start_; at < end;
         at = roundDown(at, kCellBytes) + kCellBytes) {
      for (uint64_t bits = cells_[at / kCellBytes] >> shiftOf(at); bits != 0;) {
        const unsigned shift = std::countr_zero(bits) & ~1U;
        const uint64_t offset = at + shift / 2 * kSlotBytes;
        if (offset >= end) return;
        visit(start_ + offset, static_cast<Kind>(bits >> shift & kUnknown));
        bits &= ~(uint64_t{kUnknown} << shift);
      }
    }
  }

 private:
  static uint64_t shiftOf(uint64_t offset) { return offset % kCellBytes / kSlotBytes * 2; }

  Address start_;
  ZeroedArray<uint64_t> cells_;
};

}  // namespace memwalk
