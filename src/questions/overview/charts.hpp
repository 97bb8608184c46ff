#pragma once

#include "analysis/analysis.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk {

// What the overview has no room for, and a page has. It costs several times as much.
OverviewCharts makeCharts(const Analysis& analysis);

}  // namespace memwalk
