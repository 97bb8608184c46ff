// Recognises a stack that the thread has had before, without unwinding it.
//
// Unwinding depends only on the stack words that it loads. If the stack holds the same words again,
// it is the same stack. Comparing them is quicker than unwinding, where each load has to wait for
// the one before.
#pragma once

#include "preload/unwind.h"

typedef struct StackCache StackCache;

// The caller holds the store's lock. Returns null if too many threads have a cache, or if the
// recording has stopped.
StackCache* makeStackCache(void);
void clearStackCache(StackCache* cache);
void forgetStackCaches(void);

// The stack's number, or 0 if it is not in the cache.
uint32_t findCachedStack(StackCache* cache, const Caller* caller, int call);

// Adds the stack that findCachedStack has just missed, and that `unwinder` has then walked.
void cacheStack(StackCache* cache, const Caller* caller, const Unwinder* unwinder, uint32_t number);
