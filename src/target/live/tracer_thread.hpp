#pragma once

#include <sys/types.h>

#include <functional>

namespace memwalk {

// Runs `work`, which traces threads of `process`, on a thread of its own. Returns once the kernel
// has detached whatever that thread still traced: nothing else detaches a thread without stopping
// it. Where we are allowed to, the thread gets the highest priority, so that a busy machine does
// not lengthen a pause. If no thread can be started, the work runs on this one.
void runOnTracerThread(pid_t process, const std::function<void()>& work);

// Whether this thread will end when its work is done.
bool isOnTracerThread();

// For a tracer thread, or one that it started, before long work that would starve other programs.
void dropTracerPriority();

}  // namespace memwalk
