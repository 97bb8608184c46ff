#pragma once

#include "questions/overview/rules/rule.hpp"

namespace memwalk::rules {

// Findings about pages that a forked process no longer shares.
void copyOnWrite(const Evidence& evidence, Findings& findings);

}  // namespace memwalk::rules
