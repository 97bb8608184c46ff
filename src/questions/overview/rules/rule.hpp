#pragma once

#include "analysis/analysis.hpp"
#include "analysis/holder_shares.hpp"
#include "base/error.hpp"
#include "base/saturating.hpp"
#include "base/units.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk::rules {

// What a rule may look at.
struct Evidence {
  const OverviewReport& report;
  const Target& target;
  const Analysis* analysis = nullptr;  // null if the process was not paused
};

using Findings = std::vector<Finding>;

// A rule adds its findings. The next command of each has {} in place of the target.
using Rule = void (*)(const Evidence&, Findings&);

inline constexpr uint64_t kLeastBytesThatMatter = 16 * kMiB;

// Resident and swapped.
uint64_t wholeOf(const OverviewReport& report);
// Every process has some slack. It matters once it is large both in itself and for this process.
bool matters(uint64_t bytes, const OverviewReport& report, uint64_t leastPercent);

// Whether the name of its program, or of a file that it maps, begins so.
bool hasModule(const Target& target, std::string_view prefix);

// "a (40 MiB) and b (2 MiB)". Those under a tenth of the first are left out.
std::string listHolders(const std::vector<HolderShare>& shares);

}  // namespace memwalk::rules
