#pragma once

#include <functional>

namespace memwalk {

// Runs `work` on a thread of its own, and returns once the kernel has detached whatever that thread
// still traced: nothing else detaches a thread without stopping it. Where we are allowed to, the
// thread gets the highest priority, so that a busy machine does not lengthen a pause. If no thread
// can be started, the work runs on this one.
void runOnTracerThread(const std::function<void()>& work);

// Whether this thread will end when its work is done.
bool isOnTracerThread();

}  // namespace memwalk
