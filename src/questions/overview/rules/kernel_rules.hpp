#pragma once

#include "questions/overview/rules/rule.hpp"

namespace memwalk::rules {

// Findings about what the kernel holds for the process, and about its limits.
void pageTables(const Evidence& evidence, Findings& findings);
void openFiles(const Evidence& evidence, Findings& findings);
void queues(const Evidence& evidence, Findings& findings);
void limits(const Evidence& evidence, Findings& findings);
void pageCache(const Evidence& evidence, Findings& findings);

}  // namespace memwalk::rules
