#pragma once

#include "analysis/groupings.hpp"
#include "questions/heap/heap_report.hpp"

namespace memwalk {

// Adds the totals of the run. A report by stack, which has its groups already, also gets the sizes
// and the timeline.
void addHistory(const RecordedStacks& stacks, HeapReport& report);

// The stacks behind each group, by a sampled recording: the largest share first.
std::vector<Origin> findOrigins(const Analysis& analysis, const Grouping& grouping);

}  // namespace memwalk
