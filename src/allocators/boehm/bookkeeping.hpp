#pragma once

#include "allocators/boehm/state.hpp"

namespace memwalk::boehm {

// The collector's scratch memory, and GC_arrays but for the words there that hold something.
RangeSet findBookkeeping(const Target& target, const State& state);

}  // namespace memwalk::boehm
