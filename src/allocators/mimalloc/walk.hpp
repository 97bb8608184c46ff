#pragma once

#include "allocators/mimalloc/segments.hpp"
#include "heap/allocator.hpp"

namespace memwalk::mimalloc {

void walkSegments(const Target& target, const State& state, const Segments& segments,
                  const WalkOptions& options, std::vector<Span>& spans, HeapFacts& facts);

}  // namespace memwalk::mimalloc
