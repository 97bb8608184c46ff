#pragma once

#include "analysis/analysis.hpp"
#include "graph/holder_rows.hpp"
#include "questions/overview/overview_report.hpp"

namespace memwalk {

// Sets `holders`, and `held` with all but its next command. If there is no room to find them, it
// adds a warning instead.
void addHolders(const Analysis& analysis, OverviewReport& report);

// For each holder, the position of the row that counts its blocks; `rows.size()` if none does.
std::vector<size_t> findRowOfEachHolder(const HeapGraph& graph, std::span<const HolderRow> rows);

}  // namespace memwalk
