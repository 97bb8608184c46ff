// Keeps copies of the program's seccomp filters, and makes no system call that one would refuse.
// A filter of any thread counts for all threads.
#pragma once

#include "preload/bpf.h"

typedef struct Filter Filter;

// For a filter that the kernel is about to get. With no instructions it forbids every call.
Filter* addFilter(const Instruction* instructions, size_t count);
// Returns once no thread is in a call that was checked without that filter.
void awaitCallsUnderWay(void);
// The kernel has rejected it.
void removeFilter(Filter* filter);

// Whatever the arguments.
bool isAlwaysAllowed(long number);
// Of all the calls in MEMWALK_SYSTEM_CALLS.
bool isEveryCallAllowed(void);

// In a forked child, where the other threads are gone.
void forgetCallsUnderWay(void);
