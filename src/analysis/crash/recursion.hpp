#pragma once

#include "analysis/analysis.hpp"
#include "report/crash_rows.hpp"

namespace memwalk {

// What has filled the stack of the first thread, down to `top`.
RecursionReport findRecursion(const Analysis& analysis, Address top);

}  // namespace memwalk
