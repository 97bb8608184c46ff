#pragma once

#include "base/range_set.hpp"
#include "debuginfo/program.hpp"
#include "heap/runtime.hpp"

namespace memwalk {

// The memory that can be recognised as the heap of `runtime`. Empty if there is no way to tell.
RangeSet findRuntimeHeap(Runtime runtime, const Program& program);

}  // namespace memwalk
