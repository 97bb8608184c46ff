#pragma once

#include "questions/diff/diff_report.hpp"

namespace memwalk::text {

// The tables of the text, which the page replaces.
inline constexpr std::string_view kChangesCaption = "Changes";
inline constexpr std::string_view kOutsideCaption = "Changes outside the heaps' blocks";

// "the heap grew by 3 MiB."
std::string describeChange(const DiffReport& report);
// Empty if it grew too little to matter.
std::string describePageGrowth(const DiffReport& report);

}  // namespace memwalk::text
