#pragma once

#include <chrono>

#include "target/thread.hpp"

// Undoing what a ptrace stop did to a thread's system call. In each function the thread is stopped,
// and is left so that it does the right thing even if we are killed.
namespace memwalk {

// Restarts a call that failed with EINTR, and has one that was cut short transfer the rest. If a
// signal handler runs first, the call is interrupted as it would have been without memwalk. Returns
// the thread's new state.
Thread resumeInterruptedCall(Thread thread);

// select and ppoll restart with the time that was left when they were stopped. This takes `held`
// off that, so that they end when they would have.
// Returns the time that is then left, if the thread is in such a call and that has a timeout.
std::optional<std::chrono::nanoseconds> deductFromCountdown(const Thread& thread,
                                                            std::chrono::nanoseconds held);

}  // namespace memwalk
