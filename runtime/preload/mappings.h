// The program's anonymous mappings.
#pragma once

#include "preload/blocks.h"

// Replaces the records of the `record.bytes` bytes at `start`. If `record` has no stack, they are
// only removed. Returns the old record of the first byte.
BlockRecord setMapping(uintptr_t start, BlockRecord record);

bool areMappingsConsistent(void);
void forgetMappings(void);
