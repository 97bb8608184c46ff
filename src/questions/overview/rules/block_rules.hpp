#pragma once

#include "questions/overview/rules/rule.hpp"

namespace memwalk::rules {

// Findings about the blocks in use.
void lost(const Evidence& evidence, Findings& findings);
void cycles(const Evidence& evidence, Findings& findings);
void streams(const Evidence& evidence, Findings& findings);
void ofModels(const Evidence& evidence, Findings& findings);
void garbage(const Evidence& evidence, Findings& findings);
void littleLost(const Evidence& evidence, Findings& findings);
void inUse(const Evidence& evidence, Findings& findings);

}  // namespace memwalk::rules
