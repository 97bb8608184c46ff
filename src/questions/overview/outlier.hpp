#pragma once

#include "questions/overview/overview_report.hpp"

namespace memwalk {

// If one of a service's processes has far more memory of its own than its siblings, sets `outlier`
// and adds a finding.
void addOutlier(OverviewReport& report);

}  // namespace memwalk
