#pragma once

#include "analysis/analysis.hpp"
#include "report/crash_rows.hpp"

namespace memwalk {

// The bugs that would explain what the walk found broken, and the call in which the target died.
// One bug often breaks several things, and is listed once. For a sound heap this costs nothing.
std::vector<DamageReport> diagnoseDamage(const Analysis& analysis,
                                         const std::optional<DeathReport>& death);

// For a report that does not tell of the death itself.
std::vector<DamageReport> diagnoseDamage(const Analysis& analysis);

// Adds what was written over each header or freed block.
void addOverwrittenBytes(const Analysis& analysis, std::vector<DamageReport>& damage);

}  // namespace memwalk
