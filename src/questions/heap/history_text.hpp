#pragma once

#include <span>

#include "questions/heap/heap_report.hpp"

namespace memwalk::text {

// What the text and the page both say of a run.

std::string describeTotals(const HeapReport& report);

uint64_t peakOf(const Group& group);
// The groups that have a stack and some of that amount, the most first.
std::vector<const Group*> rankStacks(const HeapReport& report, uint64_t (*amount)(const Group&));

}  // namespace memwalk::text
