#pragma once

#include "questions/diff/group_totals.hpp"

namespace memwalk {

// Both are grouped `by` the same. Throws Error if either has no total.
DiffReport answerDiff(MemoryTotals before, MemoryTotals after, const std::string& by);

}  // namespace memwalk
