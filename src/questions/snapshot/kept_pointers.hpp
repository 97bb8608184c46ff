#pragma once

#include "heap/heap.hpp"
#include "questions/snapshot/redacted_copy.hpp"

namespace memwalk {

// Gives `copy` every word of `image` that a leak check takes for a pointer, and the few that it
// needs to judge one. `heap` is that of `image`.
void keepPointers(const Image& image, const Heap& heap, RedactedCopy& copy);

// Calls `visit` with the span and the range of each used block that overlaps `ranges`.
void forEachBlockIn(const RangeSet& ranges, const Heap& heap,
                    const std::function<void(const Span&, Range)>& visit);

}  // namespace memwalk
