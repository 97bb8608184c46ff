#pragma once

#include "analysis/examine.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk {

// With no `options` no process is paused, and it says only what /proc tells. Throws Error if there
// is nothing to say: no process could be read, and no cgroup was named that is charged anything.
OverviewReport answerServiceOverview(const ServiceSpec& service,
                                     const std::optional<AnalysisOptions>& options);

}  // namespace memwalk
