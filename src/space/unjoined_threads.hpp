#pragma once

#include "base/tally.hpp"
#include "debuginfo/program.hpp"

namespace memwalk {

// Threads that have ended, and were neither joined nor detached.
struct UnjoinedThreads {
  Tally stacks;          // their addresses
  Address startRoutine;  // that most of them ran; null if it is not known
};

inline constexpr std::string_view kJoinThreads =
    "Call pthread_join on each thread, or pthread_detach as it starts.";

UnjoinedThreads findUnjoinedThreads(const Program& program);

}  // namespace memwalk
