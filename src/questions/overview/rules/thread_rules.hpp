#pragma once

#include "questions/overview/rules/rule.hpp"

namespace memwalk::rules {

// Findings about threads' stacks.
void stacks(const Evidence& evidence, Findings& findings);
void unjoinedThreads(const Evidence& evidence, Findings& findings);

}  // namespace memwalk::rules
