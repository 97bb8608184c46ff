// Tells the guard of the calls of libc that set a signal's action, or use a thread's signal mask.
#pragma once

// They are redirected, not exported, so that only a program that records to a file has them
// wrapped.
void hookSignalCalls(void);
