// Gives each distinct stack a number.
#pragma once

#include "preload/threads.h"

// Flags above a stack's number, if the recorder reads Python.
enum {
  kInEvaluator = 1 << MEMWALK_CELL_STACK_BITS,  // Python code on this thread made the call
  kOutsideInterpreter = kInEvaluator << 1,      // no frame is CPython's
};
static inline uint32_t withoutFlags(uint32_t stack) { return stack % kInEvaluator; }

// Returns the number of the caller's stack with its flags, or 0 if the recording has stopped.
uint32_t captureStack(Thread* thread, const Caller* caller, int call);

// The table of numbers by their hashes, which python_stacks.c shares. 0 is no number.
uint32_t findNumber(uint64_t hash);
// The caller of these holds the store's lock. They give false or 0 if the recording has stopped.
bool keepNumber(uint64_t hash, uint32_t number);
uint32_t appendStack(uint64_t hash, const struct MemwalkRecordedStack* record, uint32_t flags);

void forgetStacks(void);
