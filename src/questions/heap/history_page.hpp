#pragma once

#include "questions/heap/heap_report.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {

// Adds the pictures of the whole run, and the table of where each group was allocated.
void addHistory(const HeapReport& report, RowLimit& limit, Draft& draft);

}  // namespace memwalk::html
