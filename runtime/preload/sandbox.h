// Wraps prctl and syscall, through which a program and libseccomp install seccomp filters.
#pragma once

// Both are exported. This covers the callers that look them up in libc itself, as ctypes does.
void hookSandboxCalls(void);
