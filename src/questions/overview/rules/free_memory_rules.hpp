#pragma once

#include "questions/overview/rules/rule.hpp"

namespace memwalk::rules {

// Findings about memory that is free but resident. No two count the same bytes.
void freeMemory(const Evidence& evidence, Findings& findings);
void lazyFree(const Evidence& evidence, Findings& findings);

}  // namespace memwalk::rules
