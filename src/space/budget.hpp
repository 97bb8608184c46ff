#pragma once

#include <optional>
#include <string>
#include <vector>

#include "space/diagnosis.hpp"
#include "space/ownership.hpp"

namespace memwalk {

struct BudgetShare {
  std::string owner;
  uint64_t amount = 0;  // in the limit's unit
  std::optional<uint64_t> resident;
};

struct Budget {
  std::vector<BudgetShare> shares;  // the largest first
  // If one block takes a tenth or more. Its `owner` is its allocator.
  std::optional<BudgetShare> largestBlock;
};

// Divides what counts against `limit` among the owners of the process's memory. Empty for a limit
// on something else, such as tasks.
Budget splitBudget(Cause limit, const Program& program, const Heap* heap);

}  // namespace memwalk
