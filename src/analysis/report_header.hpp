#pragma once

#include "analysis/analysis.hpp"
#include "report/header.hpp"

namespace memwalk {

// `more` is what the question adds to the caveats of the target and its heap.
ReportHeader headerFor(const Analysis& analysis, const Caveats& more);
ReportHeader headerFor(const Target& target, const Caveats& more);

}  // namespace memwalk
