#include "preload/python_threads.h"

#include "preload/clock.h"
#include "preload/symbols.h"

static struct {
  uintptr_t (*running)(void);
  bool isRunningShared;  // before 3.12, `running` gives whichever thread has the GIL
  uintptr_t (*own)(void);
  int (*isFinalizing)(void);
} calls;

static struct {
  int count;
  uint32_t microsecondsWaited;
} readers __attribute__((aligned(kCacheLine)));

bool findPythonThreadCalls(unsigned minor) {
  calls.running =
      findExport(minor >= 13 ? "PyThreadState_GetUnchecked" : "_PyThreadState_UncheckedGet");
  calls.isRunningShared = minor < 12;
  calls.own = findExport("PyGILState_GetThisThreadState");
  calls.isFinalizing = findExport(minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
  return calls.running != NULL && calls.own != NULL && calls.isFinalizing != NULL;
}

INLINE uintptr_t runningPythonThread(void) {
  const uintptr_t state = calls.running();
  return calls.isRunningShared && state != calls.own() ? 0 : state;
}

bool isPythonFinalizing(void) { return calls.isFinalizing() != 0; }

// The first test lets the count fall to 0 while threads go on allocating. The second comes after
// the count has risen, so either it fails or the finalizing thread sees the count.
uintptr_t holdPythonThread(void) {
  if (isPythonFinalizing()) return 0;
  __atomic_add_fetch(&readers.count, 1, __ATOMIC_SEQ_CST);
  const uintptr_t state = isPythonFinalizing() ? 0 : calls.own();
  if (state == 0) releasePythonThread();
  return state;
}

void releasePythonThread(void) { __atomic_sub_fetch(&readers.count, 1, __ATOMIC_RELEASE); }

INLINE bool hasPythonReaders(void) { return LOAD(readers.count) > 0; }

// A reader may have been suspended for good, so all the waits together have a limit.
COLD void awaitPythonReaders(void) {
  enum { kMostMicroseconds = 5000000 };
  while (hasPythonReaders() && isPythonFinalizing() &&
         LOAD(readers.microsecondsWaited) < kMostMicroseconds)
    ADD(readers.microsecondsWaited, sleepBriefly());
}

void forgetPythonReaders(void) { readers.count = 0; }
