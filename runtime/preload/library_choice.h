// Finds out which of the two libraries a program would load.
#pragma once

#include "preload/system.h"

enum Library { kNoLibrary = -1, kLibrary32, kLibrary64 };

// Returns kNoLibrary for a static, set-uid or sanitized program, or one with another libc. For a
// script, its interpreter decides.
enum Library libraryForPath(const char* path);

// The same for the program that execvp would run.
enum Library libraryForCommand(const char* name);
