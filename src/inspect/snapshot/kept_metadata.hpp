#pragma once

#include "heap/heap.hpp"
#include "inspect/snapshot/redacted_copy.hpp"

namespace memwalk {

// What lies between blocks is mostly an allocator's headers, but may be left over from an earlier
// block. So it is kept in steps, and no further than it takes to read the heap.
enum class KeptHeaders { None, Numbers, All };

// Gives `copy` the allocators' own records, and the links of their free lists. `heap` is that of
// `image`, with its free blocks listed.
void keepAllocatorState(const Image& image, const Heap& heap, RedactedCopy& copy);

void keepHeaders(const Heap& heap, uint32_t zone, KeptHeaders which, RedactedCopy& copy);

}  // namespace memwalk
