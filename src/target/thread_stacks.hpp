#pragma once

#include <vector>

#include "target/target.hpp"

namespace memwalk {

// How far from a thread pointer we look for that thread's variables.
inline constexpr uint64_t kLargestStaticTls = 16 * kMiB;

// A stack whose bounds are known for certain. The mapping around a stack pointer is not enough to
// go by: the kernel merges neighbours, and coroutines pack many stacks into one.
struct ThreadStack {
  enum class State {
    Running,
    Exited,  // but not joined: its descriptor still holds its result
    Cached,  // glibc keeps it for the next thread
  };

  State state = State::Running;
  const Thread* thread = nullptr;  // while Running, unless it would not stop
  Range range;                     // empty if all that is known is the descriptor
  Address descriptor;              // glibc's; null if there is none
  Address threadPointer;           // that goes with the descriptor; null if unknown
  // Exited, and known to have ended in this process. The stacks that a fork left behind are not.
  bool isUnjoined = false;
};

// The first stack, those on glibc's own lists, and those of musl's running threads. The result
// points into `target`.
std::vector<ThreadStack> findThreadStacks(const Target& target, const Memory& memory);

// Calls `visit` with each of glibc's or musl's descriptors of running threads, and that thread's
// id, until `visit` returns false. This needs no thread's registers, but works only on x86. The id
// is missing where an old glibc has no libpthread, and so only one thread.
void forEachThreadDescriptor(const Target& target,
                             const std::function<bool(Address, std::optional<pid_t>)>& visit);

// The stack that the C library started `thread` on. Empty for the first, or if it is not known.
Range ownStackOf(const Thread& thread, const Target& target, const Memory& memory);

}  // namespace memwalk
