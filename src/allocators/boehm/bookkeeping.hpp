#pragma once

#include "allocators/boehm/state.hpp"

namespace memwalk::boehm {

// The collector's scratch memory, and GC_arrays except for the words there that are roots.
RangeSet findBookkeeping(const Target& target, const State& state);

}  // namespace memwalk::boehm
