#pragma once

#include <span>

#include "questions/map/slices.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk::text {

// Wording that the text and the page share.

// What holds the most. Empty if that is not known.
std::string describeHeld(const OverviewReport& report);
// `text`, and then the remedies of `finding`.
std::string withRemedies(std::string text, const Finding& finding);
// With no full stop.
std::string describeCollected(const OverviewReport& report);
std::string describeCgroup(const CgroupReport& group);
std::vector<Slice> slicesOfCgroup(const CgroupReport& group, bool isService);
// Empty if there were none.
std::string describeOomKills(const CgroupReport& group);
// Its path, and its program too if the holders of a service are of several.
std::string nameOfHolder(const HolderReport& holder, std::span<const HolderReport> all);

}  // namespace memwalk::text
