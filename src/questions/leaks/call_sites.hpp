#pragma once

#include <set>

#include "questions/leaks/leaks_report.hpp"

namespace memwalk {

// The leaks of one stack. The sites that are compared have the same functions in their stacks, and
// differ in where those made their calls.
struct CallSite {
  std::vector<Frame> stack;
  size_t severity = 0;  // of its worst group
  Tally tally;
  std::set<uint64_t> blockSizes;
  std::set<std::string> types;
};

// Each frame's line, or its offset where it has no line.
std::vector<uint64_t> positionsOf(const Stack& stack);

// Pairs each of `sites` with at most one of `known`, and returns whether each found one. A rebuild
// moves lines and addresses but keeps the number of sites, so one that is left over is new.
std::vector<bool> matchCallSites(const std::vector<CallSite>& sites,
                                 const std::vector<CallSite>& known);

}  // namespace memwalk
