// Finds CPython's state of the calling thread, and keeps it from being freed while it is read.
//
// Only a thread itself changes its frames. If it has released the GIL, it is inside a native call,
// and they stand still. The one danger is finalization, when another thread frees the state of each
// daemon thread. So a reader without the GIL is counted, it gives up if finalization has begun, and
// from then on `free` and `munmap` wait for the readers that had already started.
#pragma once

#include "preload/system.h"

// For release 3.`minor`. False if the interpreter lacks a function that this needs.
bool findPythonThreadCalls(unsigned minor);

// The thread's state if it holds the GIL, or is attached in a free-threaded build. Otherwise 0.
uintptr_t runningPythonThread(void);

// For a thread that is inside Python's evaluator but not running. Unless this gives 0, the state
// may be read until releasePythonThread is called.
uintptr_t holdPythonThread(void);
void releasePythonThread(void);

bool isPythonFinalizing(void);
bool hasPythonReaders(void);
// Call this before memory is freed or unmapped.
void awaitPythonReaders(void);
// Call this in a forked child, where the other threads do not exist.
void forgetPythonReaders(void);
