#pragma once

#include "analysis/groupings.hpp"

namespace memwalk {

// Throws Error if the analysis has no stacks. A key is the same in every run of one build.
Grouping groupByStack(const Analysis& analysis);

std::string keyOfStack(std::span<const Frame> stack);
std::string keyOfRecordedStack(const RecordedStacks& stacks, uint32_t stack);
// Its frames, less the allocator's entry point.
std::vector<Frame> callersOf(const AllocationStacks& stacks, uint32_t stack);

// Whether only a sample of its blocks have stacks.
bool isSampled(const Analysis& analysis);

}  // namespace memwalk
