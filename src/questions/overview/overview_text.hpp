#pragma once

#include <span>

#include "questions/overview/overview_report.hpp"

namespace memwalk::text {

// What the text shares with the page and the explorer.

inline constexpr std::string_view kHoldersCaption = "The largest holders";
inline constexpr std::string_view kWhereCaption = "Where the memory is";

// All that follows the opening.
void writeCauses(const OverviewReport& report, Page& page);
// What holds the most. Empty if that is not known.
std::string describeHeld(const OverviewReport& report);
// `text`, and then the remedies of `finding`.
std::string withRemedies(std::string text, const Finding& finding);
// "40% shared", or empty if little of it is.
std::string describeShared(const HolderReport& holder);
// Its path, and its program too if the holders of a service are of several.
std::string nameOfHolder(const HolderReport& holder, std::span<const HolderReport> all);

}  // namespace memwalk::text
