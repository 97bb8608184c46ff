#pragma once

#include "target/target.hpp"

namespace memwalk {

// Nothing unless `child` was forked and its parent still runs the same program. The parent is not
// paused: this reads its page map, and a few of its resident pages.
std::optional<ForkParent> readForkParent(pid_t task, const Target& child);

}  // namespace memwalk
