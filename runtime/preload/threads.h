// What the recorder keeps for each thread. A new thread takes over the state of one that has ended.
#pragma once

#include "preload/clock.h"
#include "preload/stack_cache.h"
#include "preload/tallies.h"
#include "preload/unwind.h"

// A stack with lines of Python, by its hash, which is odd.
typedef struct {
  uint64_t hash;
  uint32_t number;
} RecentPair;

typedef struct Thread {
  struct Thread* next;
  const void* owner;  // an address in its thread-local storage
  long id;
  uint32_t forkCount;  // the number of forks when `id` was read
  Time lastTick;
  uint32_t time;
  ThreadTallies tallies;
  StackCache* cache;  // null until the thread has unwound many stacks
  uint32_t walks;
  Unwinder unwinder;
  RecentPair recentPairs[512];  // quicker to search than the table that all threads share
} Thread;

// Null if the recording has stopped.
Thread* thisThread(void);
uint32_t timeNow(Thread* thread);

void forgetThreads(void);
// Call this in a forked child, where the thread that forked has a new id.
void markThreadIdsStale(void);
