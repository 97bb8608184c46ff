#include "analysis/teardown_meter.hpp"

#include "allocators/walk_heap.hpp"
#include "heap/heap.hpp"

namespace memwalk {

void TeardownMeter::record(const WalkOptions& options, TeardownStage stage, const Target* target) {
  const bool begins = stage == TeardownStage::Begins;
  hooksRan_ = true;
  exact_ = exact_ && target != nullptr && running_ != begins;
  running_ = begins;
  if (!exact_) return;
  const Heap heap = walkHeap({*target, *target->image}, options);
  exact_ = heap.caveats.complete;
  (begins ? before_ : after_) += heap.used();
}

std::optional<Tally> TeardownMeter::freed() const {
  if (!exact_ || running_) return std::nullopt;
  return before_ -
         Tally{std::min(before_.blocks, after_.blocks), std::min(before_.bytes, after_.bytes)};
}

}  // namespace memwalk
