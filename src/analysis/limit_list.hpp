#pragma once

#include <vector>

#include "report/rows.hpp"
#include "space/diagnosis.hpp"

namespace memwalk {

LimitReport describeLimit(Cause limit, Gauge gauge);

// The tightest first. Empty if the target has no record of them.
std::vector<LimitReport> listLimits(const Target& target);

}  // namespace memwalk
