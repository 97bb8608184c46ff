#pragma once

#include "target/thread.hpp"

// A seccomp filter may kill a thread for any call that the program does not make by itself. A
// filter that we share with it is a container's, which allows the calls that every program needs.
namespace memwalk {

// `thread` is stopped. True also if its filters cannot be read.
bool mightBeKilledFor(const Thread& thread, int64_t call);

// After a stop, poll, nanosleep and a timed futex go on through restart_syscall. Only a stopped
// thread's filters can be read, so for a running thread this is true until an earlier stop has
// shown that its process's filters allow the call.
bool mightBeKilledForRestart(pid_t thread);
bool mightBeKilledForRestart(const Thread& stopped);

// The commands that we start from now on get one more filter from us, which forbids nothing.
void expectOurFilterInCommands();

}  // namespace memwalk
