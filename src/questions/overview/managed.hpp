#pragma once

#include "analysis/analysis.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk {

// Nothing if no zone is managed. `isChecked` says that the leak scan has run.
std::optional<ManagedReport> splitManaged(const Analysis& analysis, const OverviewReport& report,
                                          bool isChecked);

}  // namespace memwalk
