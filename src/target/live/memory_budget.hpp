#pragma once

#include <sys/types.h>

#include <cstdint>

namespace memwalk {

// How much more memory `pid` can take before its cgroup or the machine runs out.
uint64_t memoryHeadroom(pid_t pid);

// How much more memwalk can take: its own headroom, or less if its rlimits say so.
uint64_t memoryBudget();

}  // namespace memwalk
