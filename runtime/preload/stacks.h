// Gives each distinct stack a number.
#pragma once

#include "preload/threads.h"

// Returns the number of the caller's stack, or 0 if the recording has stopped.
uint32_t captureStack(Thread* thread, const Caller* caller, int call);

// The table of numbers by their hashes, which python_stacks.c shares. 0 is no number.
uint32_t findNumber(uint64_t hash);
// The caller of these holds the store's lock. They give false or 0 if the recording has stopped.
bool keepNumber(uint64_t hash, uint32_t number);
uint32_t appendStack(uint64_t hash, const struct MemwalkRecordedStack* record);

void forgetStacks(void);
