#pragma once

#include "questions/map/map_report.hpp"

namespace memwalk::text {

inline constexpr std::string_view kOwnersCaption = "Every owner";

// The table of owners, which the one screen's page has too.
void writeOwners(const MapReport& report, Page& page);

}  // namespace memwalk::text
