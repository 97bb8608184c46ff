#pragma once

#include "layout/teardown.h"
#include "preload/elf.h"

// Whether this program runs under `memwalk leaks`, with or without recording.
static inline bool isUnderLeakCheck(void) { return auxiliaryValue(MEMWALK_AT_TEARDOWN) != 0; }
