// Catches the calls that go straight to libc's allocator, past this library's exported names: those
// of a library loaded with RTLD_DEEPBIND, those through dlsym on libc, and __libc_malloc and its
// kin. An unseen free would leave a record that the next block at that address inherits.
#pragma once

void hookDirectCalls(void);
