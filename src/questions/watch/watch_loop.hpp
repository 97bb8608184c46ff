#pragma once

#include "questions/watch/sampler.hpp"
#include "verb/verb.hpp"

namespace memwalk::cli {

// What watch needs both in a terminal and with --listen.

// From --interval and --pause-budget. Throws UsageError.
SamplingSchedule scheduleOf(const Invocation& invocation, std::chrono::nanoseconds usualInterval);

// After this, the first SIGINT or SIGTERM lets the current sample finish. A second ends memwalk at
// once.
void endWatchOnInterrupt();
bool isWatchInterrupted();
inline constexpr auto kInterruptCheckInterval = std::chrono::milliseconds(100);

}  // namespace memwalk::cli
