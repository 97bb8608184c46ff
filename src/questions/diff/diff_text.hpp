#pragma once

#include "base/units.hpp"
#include "questions/diff/diff_report.hpp"

namespace memwalk::text {

// The tables of the text, which the page replaces.
inline constexpr std::string_view kChangesCaption = "Changes";
inline constexpr std::string_view kOutsideCaption = "Changes outside the heaps' blocks";

// Outside the heaps, a smaller change is noise.
inline constexpr auto kWorthMention = static_cast<int64_t>(256 * kKiB);

// "the heap grew by 3 MiB."
std::string describeChange(const DiffReport& report);
// Empty if it grew too little to matter.
std::string describePageGrowth(const DiffReport& report);

}  // namespace memwalk::text
