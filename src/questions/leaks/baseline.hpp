#pragma once

#include "questions/leaks/leaks_report.hpp"

namespace memwalk {

// Throws Error, naming `path`, if `report` lacks what a comparison needs.
void requireComparable(const LeaksReport& report, const std::string& path);

// Marks each group of `report` as new or not. A group is new if `baseline` has none like it, or if
// it has become more certain: for example, possibly lost in the baseline and definitely lost now.
// Groups are alike if their stacks have the same functions and call sites, or else the same type.
void compareWithBaseline(LeaksReport& report, const LeaksReport& baseline);

}  // namespace memwalk
