#pragma once

#include "heap/allocator.hpp"
#include "heap/hotspot/classes.hpp"

namespace memwalk::hotspot {

// What a walk finds in one stretch of the heap.
struct WalkedStretch {
  BlockMap objects;
  std::shared_ptr<SlotMap> slots;
  std::vector<Range> fillers;  // and the objects that have no class
  std::vector<Range> skipped;  // from a header that makes no sense to the next that does
  // What the unwritten pages of the class data archive refer to. The scan does not see those.
  std::vector<Address> archived;
};

// Steps from object to object through `stretch`, and over the allocation buffers' `unused` parts.
WalkedStretch walkObjects(const Vm& vm, const ClassTable& classes, Range stretch,
                          const RangeSet& unused);

}  // namespace memwalk::hotspot
