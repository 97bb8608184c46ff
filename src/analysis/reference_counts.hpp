#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/analysis.hpp"
#include "base/tally.hpp"

namespace memwalk {

// What the reference counts of a language's objects show to be wrong.
struct CountingFault {
  uint64_t bytes;
  std::string text;
  std::vector<std::string> remedies;  // at least one
};

// Objects that are lost because their counts are too high, or because they own each other.
std::optional<CountingFault> findCauseOfLoss(const Analysis& analysis);

// Objects that only their own cycles keep, with what hangs from them.
std::optional<CountingFault> findUncollectedCycles(const Analysis& analysis);

}  // namespace memwalk
