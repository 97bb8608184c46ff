#pragma once

#include "allocators/tcmalloc/thread_caches.hpp"
#include "heap/allocator.hpp"

namespace memwalk::tcmalloc {

inline constexpr const char* kAllocator = "tcmalloc";

// All that is found before the walk.
struct Instance {
  State state;
  SizeClasses sizes;
  std::vector<ThreadCache> caches;
};

void walkInstance(const Target& target, const Instance& instance, const WalkOptions& options,
                  std::vector<Span>& spans, HeapFacts& facts);

}  // namespace memwalk::tcmalloc
