// Reads the calling thread's frames from CPython. It writes nothing of the interpreter's.
#pragma once

#include "layout/recording.h"
#include "preload/system.h"

// Returns whether the program is a release of CPython whose frames can be read.
bool findPython(void);

// These give 0 if there is none. `state` is from python_threads.h.
uintptr_t innermostPythonFrame(uintptr_t state);
uintptr_t pythonCallerOf(uintptr_t frame);

// Tells one place in the program from another. 0 for a frame that runs none of the program's code.
uint64_t identifyPythonFrame(uintptr_t frame);
// Of the identities of the thread's innermost MEMWALK_RECORDED_DEPTH frames.
uint64_t hashPythonFrames(uintptr_t state);
// For a frame that has an identity. `line` starts as zeros.
void describePythonFrame(uintptr_t frame, struct MemwalkRecordedPythonLine* line);
