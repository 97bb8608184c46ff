#pragma once

#include <sys/types.h>

namespace memwalk {

// Whether a thread has a seccomp filter that we do not, and so might be killed for any call that it
// does not make by itself. A filter that we share with it is a container's, which allows the calls
// that every program needs.
bool isSandboxed(pid_t thread);

// The commands that we start from now on get one more filter from us, which forbids nothing.
void expectOurFilterInCommands();

}  // namespace memwalk
