#pragma once

#include "heap/heap.hpp"
#include "questions/snapshot/redacted_copy.hpp"

namespace memwalk {

// The bytes between blocks are mostly an allocator's headers, but may be data left from an earlier
// block. So more of them is kept step by step, and only until the heap can be read.
enum class KeptHeaders { None, Numbers, All };

// Gives `copy` the allocators' own records, and the links of their free lists. `heap` is that of
// `image`, with its free blocks listed.
void keepAllocatorState(const Image& image, const Heap& heap, RedactedCopy& copy);

void keepHeaders(const Heap& heap, uint32_t zone, KeptHeaders which, RedactedCopy& copy);

}  // namespace memwalk
