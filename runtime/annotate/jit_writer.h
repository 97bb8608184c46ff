// Appends to the code log. The library and each agent have a copy of their own.
#pragma once

#include <stdbool.h>

#include "layout/jit_log.h"

// Opens the log that the environment names, if any, and returns whether it did. Call it before any
// other function here, on any thread. `runtime` is not copied, and must stay valid.
bool memwalkJitOpen(const char* runtime);

// Writes a start record if this process has not written one yet. The functions below do this first.
void memwalkJitAnnounce(void);

// Texts may be null.
void memwalkJitLoad(const void* start, size_t size, const char* name, const char* domain,
                    unsigned flags);
void memwalkJitMove(const void* from, const void* to);
void memwalkJitUnload(const void* start, size_t size, const char* reason);
