// Keeps copies of the program's seccomp filters, and makes no system call that one would refuse.
// A filter of any thread counts for all threads.
#pragma once

#include "preload/bpf.h"

typedef struct Filter Filter;

// Call this before the filter is given to the kernel. A filter with no instructions forbids every
// call.
Filter* addFilter(const Instruction* instructions, size_t count);
// Call this if the kernel then rejects the filter.
void removeFilter(Filter* filter);

// Whether the filters allow the call with any arguments.
bool isAlwaysAllowed(long number);
// Whether that holds for every call in MEMWALK_SYSTEM_CALLS.
bool isEveryCallAllowed(void);

// Whether any thread is in one of the system calls that this library makes.
bool hasCallsUnderWay(void);
// Call this in a forked child, where the threads that made those calls do not exist.
void forgetCallsUnderWay(void);
