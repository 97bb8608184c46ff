#pragma once

#include "analysis/analysis.hpp"
#include "graph/reachability.hpp"

namespace memwalk {

// A forked child has the blocks of its parent's other threads, but not those threads' registers,
// and glibc erases their pthread_setspecific values. So a block that nothing points to, in an arena
// that only such threads used, becomes possibly lost, with what hangs from it. Returns the words
// that explain this.
Caveats doubtLeaksOfUncopiedThreads(const Analysis& analysis, std::vector<Leak>& leaks);

}  // namespace memwalk
