// Keeps the heap's size over time, in a table of fixed size.
#pragma once

#include "preload/system.h"

// Call it each time that the store is opened.
void startTimeline(void);
// Call this in a forked child, which lacks any thread that was adding a moment.
void releaseTimeline(void);

// Adds a moment if one is due. It takes no lock, and never waits.
void advanceTimeline(uint32_t time);
