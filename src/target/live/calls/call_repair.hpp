#pragma once

#include <chrono>

#include "target/thread.hpp"

// Undoing what a ptrace stop did to a thread's system call. In each function the thread is stopped,
// and is left so that it does the right thing even if we are killed.
namespace memwalk {

// Has a call that failed with EINTR start again, and one that was cut short do the rest, unless a
// signal handler runs first: that is when the interruption is due. Returns the thread as it is now.
Thread resumeInterruptedCall(Thread thread);

// select and ppoll restart with the time that was left when they were stopped. This takes `held`
// off that, so that they end when they would have.
void deductFromCountdown(const Thread& thread, std::chrono::nanoseconds held);

}  // namespace memwalk
