#pragma once

#include "report/leaks_report.hpp"

namespace memwalk {

// Throws Error, naming `path`, if `report` lacks what a comparison needs.
void requireComparable(const LeaksReport& report, const std::string& path);

// Tells each group of `report` whether it is new: whether `baseline` has none like it, of that kind
// or a worse one. Groups are alike by the functions and call sites of their stacks, or else by
// type.
void compareWithBaseline(LeaksReport& report, const LeaksReport& baseline);

}  // namespace memwalk
