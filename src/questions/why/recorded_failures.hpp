#pragma once

#include "analysis/examine.hpp"
#include "questions/why/why_report.hpp"

namespace memwalk {

// Each adds the calls that the recorder saw fail. A running process is not paused for it.
void addFailures(const RecordedStacks& stacks, const Target& target, WhyReport& report);
void addFailuresOfProcess(const Target& outline, const AnalysisOptions& options, WhyReport& report);

}  // namespace memwalk
