#pragma once

#include <span>

#include "target/thread_stacks.hpp"

namespace memwalk {

// Whether the stack is that of a thread of the parent, which fork did not copy into this process.
// Its frames are still there, but where they end is unknown, and its registers are gone.
bool isOfUncopiedThread(const ThreadStack& stack, const Target& target);

// Whether the process was forked by a thread other than its parent's first, so that the first is
// among those that were not copied. glibc keeps no record of the first thread's stack.
bool isFirstThreadUncopied(std::span<const ThreadStack> stacks, const Target& target);

// Whether a thread may have been started since the fork, and has ended again.
bool hasEndedThreadSinceFork(std::span<const ThreadStack> stacks, const Target& target);

}  // namespace memwalk
