#pragma once

#include "analysis/examine.hpp"
#include "questions/heap/heap_report.hpp"

namespace memwalk {

struct HeapQuestion {
  std::string by = "size";  // one of groupingNames(); or empty, for stacks or else retainers
  bool freeLists = false;   // bin by bin; and of the blocks, only the free ones
  bool blocks = false;
  bool withContents = false;
  bool withGraph = false;

  void stateNeeds(AnalysisOptions& options) const;
  // The report shares `analysis` if it is to stream blocks.
  HeapReport answer(const std::shared_ptr<const Analysis>& analysis) const;
};

// The share of the free bytes that lie outside the largest free block.
inline double fragmentationOf(Tally free, uint64_t largest) {
  return free.bytes == 0 ? 0 : 1 - static_cast<double>(largest) / static_cast<double>(free.bytes);
}

}  // namespace memwalk
