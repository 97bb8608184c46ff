#pragma once

#include "heap/heap.hpp"

namespace memwalk {

// Before 2.76, GLib cuts GObjects, list nodes and the like out of slabs that it gets from malloc,
// and keeps every slab on a list. So nothing in a slab ever looks lost, nor what it points to. A
// leak check of a process that has such slabs is incomplete.
Caveats describeGlibSlices(const Target& target, const Heap& heap);

}  // namespace memwalk
