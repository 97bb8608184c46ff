#pragma once

#include <string>
#include <vector>

#include "questions/overview/rules/rule.hpp"

namespace memwalk {

// What deserves a look, the most bytes first. `target` is how a command line would name the target.
std::vector<Finding> findFindings(const rules::Evidence& evidence, const std::string& target);
// Nothing is wrong in these, but they tell more.
std::vector<Finding> findSuggestions(const rules::Evidence& evidence, const std::string& target);

// Gives `report.held` its next command if it is large enough to matter, and else takes its
// remedies.
void adviseOnHolder(OverviewReport& report, const Target& target, const std::string& name);

}  // namespace memwalk
