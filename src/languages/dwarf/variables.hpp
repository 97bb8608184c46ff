#pragma once

#include "debuginfo/unwinder.hpp"
#include "languages/dwarf/walker.hpp"

namespace memwalk::dwarf {

// Each has `walker` visit the variables that point into the heap.

// With the statics of functions, and the thread-locals of every thread.
void visitGlobals(Walker& walker);
// Of every thread's frames, the outermost first.
void visitLocals(Walker& walker, Unwinder& unwinder);

}  // namespace memwalk::dwarf
