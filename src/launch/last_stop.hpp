#pragma once

#include <csignal>
#include <vector>

#include "target/live/capture.hpp"

// When a process ends, the kernel kills its other threads wherever they are, and one that is inside
// malloc leaves the heap half-changed. So they are stopped at a better place just before.
namespace memwalk {

// Whether the preloaded library says by this signal that its thread is about to end the process.
bool isExitNotice(pid_t process, const siginfo_t& signal);

// `exiting` is stopped as it enters exit_group. This stops the other threads, and lets those that
// are inside an allocator run on until they are out. Returns the threads that it leaves stopped,
// whose stops waitpid will not report.
std::vector<pid_t> stopOutsideAllocators(pid_t process, const Thread& exiting,
                                         ConsistencyCheck& check);

}  // namespace memwalk
