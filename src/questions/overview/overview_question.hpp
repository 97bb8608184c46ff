#pragma once

#include "analysis/analysis.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk {

// `name` is how a command line would name the target. `alike` is how many processes like it a
// service has: less waste matters in one of many.
OverviewReport answerOverview(const Analysis& analysis, const std::string& name,
                              uint64_t alike = 1);

// What /proc alone tells, with no pause.
OverviewReport answerOverviewFromOutside(const Target& outline, const std::string& name);
// The same, for a caller that has its map already.
OverviewReport answerOverviewFromOutside(const Target& outline, MapReport map,
                                         const std::string& name, uint64_t alike);

CgroupReport splitCgroup(const CgroupMemory& group, const std::vector<Region>& regions);
// `own` is the anonymous memory of the target, with each page counted once.
CgroupReport splitCgroup(const CgroupMemory& group, uint64_t own);

}  // namespace memwalk
