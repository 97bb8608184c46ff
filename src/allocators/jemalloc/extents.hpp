#pragma once

#include <bit>

#include "allocators/jemalloc/state.hpp"

namespace memwalk::jemalloc {

// One of jemalloc's extents, as distinct from an Image's.
struct Run {
  enum class State : uint8_t { Slab, Large, Dirty, Muzzy, Retained, Unsound };

  Range range;
  Address record;
  uint32_t arenaIndex;
  State state;
  // Of a slab or a large block.
  Address firstSlot;
  uint64_t slotBytes;
  uint32_t slots;
  uint32_t freeSlots;
};

struct Runs {
  std::vector<Run> runs;  // sorted and disjoint
  // Pages whose entries in the tree lead to no record that describes them; one of each stretch.
  std::vector<Address> strayPages;
};

Runs readRuns(const Image& image, const Instance& instance);

// Calls `visit` with the address of each region that a slab's bitmap has as free.
template <class Visit>
void forEachFreeRegion(const Image& image, const Run& slab, Visit visit) {
  constexpr uint32_t kWordBits = 64;
  for (uint32_t first = 0; first < slab.slots; first += kWordBits) {
    const Address word = slab.record + ExtentRecord::kBitmap + first / kWordBits * kWordBytes;
    for (uint64_t bits = image.word(word); bits != 0; bits &= bits - 1) {
      const uint32_t region = first + std::countr_zero(bits);
      if (region < slab.slots) visit(slab.firstSlot + region * slab.slotBytes);
    }
  }
}

}  // namespace memwalk::jemalloc
