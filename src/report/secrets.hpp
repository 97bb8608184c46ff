#pragma once

#include "report/any_report.hpp"

// The parts of a report that may be the target's secrets.
namespace memwalk {

// Whether it has a sample of the target's memory.
bool hasContents(const Report& report);

// Puts ARGS... in place of a command's arguments, wherever the report repeats them.
void hideArguments(Report& report);

}  // namespace memwalk
