#pragma once

#include "analysis/service_survey.hpp"
#include "questions/diff/group_totals.hpp"

namespace memwalk {

// The totals of the processes that `survey` has found. Blocks are summed as each process sees its
// own, and resident pages are counted once. Throws Error if no process could be read.
MemoryTotals totalsOfService(TotalsQuestion question, ServiceSurvey& survey,
                             const AnalysisOptions& options);

}  // namespace memwalk
