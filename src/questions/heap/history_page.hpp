#pragma once

#include "questions/heap/heap_report.hpp"
#include "report/html/parts.hpp"

namespace memwalk::html {

// Adds the sections that tell of the whole run, and of where each group was allocated.
void addHistory(const HeapReport& report, RowLimit& limit, std::vector<Part>& parts);

}  // namespace memwalk::html
