#pragma once

#include <span>

#include "questions/overview/overview_report.hpp"

namespace memwalk {

// Each of these takes `report`, the sums over a service, and `overviews`, the overview of each of
// its processes, the largest first.

// Sets `limits`, `outlier` and `findings`.
void addServiceFindings(std::span<const OverviewReport> overviews, OverviewReport& report);
void addServiceSuggestions(std::span<const OverviewReport> overviews, OverviewReport& report);
// Sets `held`, from `holders`.
void addServiceHeld(std::span<const OverviewReport> overviews, OverviewReport& report);

}  // namespace memwalk
