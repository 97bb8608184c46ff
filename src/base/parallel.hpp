#pragma once

#include <cstddef>
#include <functional>

namespace memwalk {

// The number of cores that memwalk may run on, capped so that it does not crowd out a large
// machine's real work.
size_t workerCount();

// Calls `task` with 0 to `count` - 1, started in that order, on up to workerCount() threads. If no
// thread can be started, the calling thread runs them all. Rethrows what a task threw.
void parallelFor(size_t count, const std::function<void(size_t)>& task);

// The same for items that are too small to be a task each. `task` gets them a part at a time.
void parallelForParts(size_t count, const std::function<void(size_t first, size_t end)>& task);

}  // namespace memwalk
