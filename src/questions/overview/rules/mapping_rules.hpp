#pragma once

#include "questions/overview/rules/rule.hpp"

namespace memwalk::rules {

// Findings about memory that is in no heap that memwalk walks.
void unknown(const Evidence& evidence, Findings& findings);
void runtimeHeap(const Evidence& evidence, Findings& findings);
void repeatedMappings(const Evidence& evidence, Findings& findings);
void mappedFiles(const Evidence& evidence, Findings& findings);
void swapped(const Evidence& evidence, Findings& findings);

}  // namespace memwalk::rules
