#pragma once

#include <chrono>
#include <functional>
#include <span>

#include "target/live/calls/sleeper.hpp"
#include "target/live/stopped_process.hpp"

namespace memwalk {

// Stops one thread of a process while `work` runs, and adds that time to `paused`. The other
// threads run on, and the transfers of `sleepers` are protected: see
// StoppedProcess::guardTransfers. Throws Error.
void withOneThreadStopped(pid_t process, pid_t thread, std::span<const Sleeper> sleepers,
                          std::chrono::nanoseconds& paused,
                          const std::function<void(StoppedProcess&)>& work);

}  // namespace memwalk
