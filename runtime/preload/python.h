// Reads the calling thread's frames from CPython. It writes nothing of the interpreter's.
#pragma once

#include "layout/recording.h"
#include "preload/system.h"

// Returns whether the program is a release of CPython whose frames can be read.
bool findPython(void);

// The one word of a thread's state that leads to its frames. `state` is from python_threads.h.
uintptr_t topOfPythonThread(uintptr_t state);
// These give 0 if there is none.
uintptr_t innermostPythonFrame(uintptr_t top);
uintptr_t pythonCallerOf(uintptr_t frame);

// Tells one place in the program from another. 0 for a frame that runs none of the program's code.
uint64_t identifyPythonFrame(uintptr_t frame);
// A hash of the identities of `frame` and its callers, up to MEMWALK_RECORDED_DEPTH in all.
uint64_t hashPythonFrames(uintptr_t frame);
// For a frame that has an identity. `line` starts as zeros.
void describePythonFrame(uintptr_t frame, struct MemwalkRecordedPythonLine* line);
