#pragma once

#include "target/target.hpp"

namespace memwalk {

// Whether the thread's thread pointer leads to one of musl's thread descriptors.
bool isMuslThread(const Thread& thread, const Memory& memory);
// Nothing if `descriptor` is not one of musl's.
std::optional<pid_t> muslThreadId(Address descriptor, const Memory& memory);
bool hasMuslThreads(const Target& target, const Memory& memory);

// The stack that musl started `thread` on. If musl mapped it, that includes the guard below and the
// thread's variables above. Empty for the first thread, and where the descriptor makes no sense.
Range muslStackOf(const Thread& thread, const Memory& memory);

}  // namespace memwalk
