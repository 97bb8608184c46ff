#pragma once

#include <span>

#include "questions/heap/heap_report.hpp"

namespace memwalk::text {

// What the text and the page both say of a run.

std::string describeTotals(const HeapReport& report);

inline constexpr std::string_view kAboutTemporary =
    "A temporary block is one that the thread's next call freed.";

uint64_t callsOf(const Group& group);
uint64_t temporaryOf(const Group& group);
uint64_t peakOf(const Group& group);
// The groups that have a stack and some of that amount, the most first.
std::vector<const Group*> rankStacks(const HeapReport& report, uint64_t (*amount)(const Group&));

// The stacks that grew in the second half of the run, the most first. For a program that has since
// freed most of its heap, the run ends at the peak.
struct Growth {
  struct Row {
    const Group* group;
    uint64_t bytes;  // at least
  };
  uint64_t from = 0;  // in nanoseconds
  uint64_t until = 0;
  std::vector<Row> rows;
};
Growth findGrowth(const HeapReport& report);

}  // namespace memwalk::text
