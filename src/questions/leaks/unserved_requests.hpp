#pragma once

#include "analysis/analysis.hpp"

namespace memwalk {

// Says which modules describe blocks to Valgrind by client requests that had no effect. Leaks of
// such blocks cannot be seen, so the check is then incomplete.
Caveats describeUnservedRequests(const Analysis& analysis);

}  // namespace memwalk
