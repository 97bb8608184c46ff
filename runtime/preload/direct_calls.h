// Catches the calls that go straight to libc and bypass the wrappers that this library exports.
#pragma once

// For the allocator. Such calls come from a library loaded with RTLD_DEEPBIND, through dlsym on
// libc, or by names such as __libc_malloc. A free that we missed would leave a record behind, and
// the next block at that address would inherit it.
void hookDirectAllocatorCalls(void);

// For syscall and prctl, which some callers, such as Python's ctypes, look up in libc itself.
void hookDirectSandboxCalls(void);
