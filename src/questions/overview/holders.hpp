#pragma once

#include "analysis/analysis.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk {

// Sets `holders`, and `held` with all but its next command. If there is no room to find them, it
// adds a warning instead.
void addHolders(const Analysis& analysis, OverviewReport& report);

}  // namespace memwalk
