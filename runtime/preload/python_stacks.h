// Gives a number to each pair of a native stack and the lines of Python that led to it.
#pragma once

#include "preload/threads.h"

// `stack` is from captureStack. Returns its number if the thread is running no Python, and 0 if the
// recording has stopped.
uint32_t addPythonLines(Thread* thread, uint32_t stack, int call);
