#pragma once

#include <atomic>

#include "graph/scanner.hpp"

namespace memwalk {

// Where in each block the pointers into its middle point. The result does not depend on the order
// in which threads note them.
class InteriorOffsets {
 public:
  explicit InteriorOffsets(BlockNumber count) : entries_(count, Use::Sparse) {}

  void note(const Pointer& pointer) {
    const std::atomic_ref known(entries_[pointer.block]);
    Entry before = known.load(std::memory_order_relaxed);
    if (before.lowest == kFar && before.isVaried != 0)
      return;  // spares a huge block the search for its start
    const Range block = pointer.span->blocks.blockAt(pointer.address);
    const auto offset =
        static_cast<uint16_t>(std::min<uint64_t>(pointer.address - block.start, kFar));
    Entry after{};
    do {
      const bool isVaried =
          before.isVaried != 0 || (before.lowest != 0 && before.lowest != offset) || offset == kFar;
      const bool isHuge = block.size() > kFar;
      after = {isVaried && isHuge   ? kFar
               : before.lowest == 0 ? offset
                                    : std::min(before.lowest, offset),
               isVaried};
    } while (!known.compare_exchange_weak(before, after, std::memory_order_relaxed));
    if (isEmpty_.load(std::memory_order_relaxed)) isEmpty_.store(false, std::memory_order_relaxed);
  }

  bool empty() const { return isEmpty_; }
  bool hasAny(BlockNumber block) const { return entries_[block].lowest != 0; }
  // 0 unless there is just one.
  uint16_t of(BlockNumber block) const {
    return entries_[block].isVaried != 0 ? 0 : entries_[block].lowest;
  }
  // 0 if there is none, or a huge block has several.
  uint16_t lowest(BlockNumber block) const {
    return entries_[block].lowest == kFar ? 0 : entries_[block].lowest;
  }

 private:
  static constexpr uint16_t kFar = UINT16_MAX;

  struct alignas(4) Entry {
    uint16_t lowest;
    uint16_t isVaried;
  };

  ZeroedArray<Entry> entries_;
  std::atomic<bool> isEmpty_ = true;
};

}  // namespace memwalk
