#pragma once

#include "target/live/capture.hpp"

namespace memwalk {

// Copies this very process, before anything is allocated in it. A process cannot trace its own
// threads, so a forked helper does that. If the helper may not attach, a plain fork is copied
// instead, and `missingThreads` says why. Throws Error.
Target captureSelf(const CopyOptions& options, ConsistencyCheck& check);

}  // namespace memwalk
