// Reads the calling thread's frames from CPython. It does so only while the thread holds the GIL,
// when no other thread can free them. It writes nothing of the interpreter's.
#pragma once

#include "layout/recording.h"
#include "preload/system.h"

// Returns whether the program is a release of CPython whose frames can be read.
bool findPython(void);

// These give 0 if there is none.
uintptr_t innermostPythonFrame(void);
uintptr_t pythonCallerOf(uintptr_t frame);

// Tells one place in the program from another. 0 for a frame that runs none of the program's code.
uint64_t identifyPythonFrame(uintptr_t frame);
// For a frame that has an identity. `line` starts as zeros.
void describePythonFrame(uintptr_t frame, struct MemwalkRecordedPythonLine* line);
