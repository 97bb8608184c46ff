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

// Who in the process takes what is counted against a limit. Empty for one that is not about that.
Budget splitBudget(Cause limit, const Program& program, const Heap* heap);

}  // namespace memwalk
