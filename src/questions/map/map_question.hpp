#pragma once

#include "analysis/analysis.hpp"
#include "questions/map/map_report.hpp"

namespace memwalk {

// `analysis` has its regions' use, unless it is a plain core.
MapReport answerMap(const Analysis& analysis);

// The same, as far as it can be told of a process that is not stopped.
MapReport answerMapFromOutside(const Target& outline);

}  // namespace memwalk
