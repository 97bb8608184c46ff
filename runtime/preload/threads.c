#include "preload/threads.h"

#include "preload/store.h"
#include "preload/timeline.h"

// Only a pointer: static TLS comes out of every thread's stack.
static THREAD_LOCAL Thread* current;
static Thread* threads;
static Thread* lastProbed;
static volatile uint32_t forkCount;

void forgetThreads(void) { current = threads = lastProbed = NULL; }

void markThreadIdsStale(void) { ++forkCount; }

// Finds the state of a thread that has ended. A TLS destructor cannot mark it, because a thread
// still calls free after its last destructor has run.
static Thread* findEnded(void) {
  enum { kProbes = 4 };
  for (Thread* thread = threads; thread != NULL; thread = thread->next) {
    if (thread->owner == &current) return thread;
  }
  for (int i = 0; i < kProbes && threads != NULL; ++i) {
    lastProbed = lastProbed != NULL && lastProbed->next != NULL ? lastProbed->next : threads;
    if (lastProbed->forkCount == forkCount &&
        SYSTEM_CALL(kTgkill, ownPid(), lastProbed->id, 0) == -kNoSuchProcess) {
      return lastProbed;
    }
  }
  return NULL;
}

static Thread* addThread(void) {
  Thread* const thread = allocateScratch(sizeof *thread);
  if (thread == NULL || !startThreadTallies(&thread->tallies)) return NULL;
  thread->next = threads;
  PUBLISH(threads, thread);
  return thread;
}

static COLD Thread* startThread(void) {
  if (!lockStore()) return NULL;
  current = findEnded();
  if (current == NULL) current = addThread();
  if (current != NULL) {
    current->owner = &current;
    current->forkCount = forkCount;
    current->id = SYSTEM_CALL(kGettid, 0, 0, 0);
    if (current->cache != NULL) clearStackCache(current->cache);
    startUnwinder(&current->unwinder, (uintptr_t)&current);
  }
  unlockStore();
  return current;
}

INLINE Thread* thisThread(void) { return UNLIKELY(current == NULL) ? startThread() : current; }

static COLD void noteTick(Thread* thread, Time now) {
  thread->lastTick = now;
  recording->latestTime = thread->time = encodeTime(now, recording->began);
  advanceTimeline(thread->time);
}

INLINE uint32_t timeNow(Thread* thread) {
  Time now;
  readTime(kCoarseClock, &now);
  if (now.nanoseconds != thread->lastTick.nanoseconds || now.seconds != thread->lastTick.seconds)
    noteTick(thread, now);
  return thread->time;
}
