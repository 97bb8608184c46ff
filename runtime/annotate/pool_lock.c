#include "pool_lock.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { YIELDS = 32, SLEEP_NANOSECONDS = 50000, DRAIN_NANOSECONDS = 10000000 };

// A raw system call, because libc's nanosleep is a cancellation point.
static void sleepFor(long nanoseconds) {
  struct timespec left = {.tv_nsec = nanoseconds};
  while (syscall(SYS_nanosleep, &left, &left) != 0 && errno == EINTR) continue;
}

// A waiter polls, because waking it would add an atomic instruction to every unlock.
static void awaitFalse(const bool* flag) {
  for (unsigned tries = 0; __atomic_load_n(flag, __ATOMIC_ACQUIRE); ++tries) {
    if (tries < YIELDS) {
      sched_yield();
    } else {
      sleepFor(SLEEP_NANOSECONDS);  // Only sleep lets a holder of lower priority run.
    }
  }
}

// Linux before 4.14 lacks this membarrier command. There we sleep, for thousands of times as long
// as a store can stay in a processor's store buffer.
static void fenceAllThreads(void) {
  bool fenced = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
                syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
  if (!fenced) sleepFor(DRAIN_NANOSECONDS);
}

void memwalkAwaitLock(PoolLock* lock) {
  int saved = errno;
  do {
    awaitFalse(&lock->held);
  } while (__atomic_exchange_n(&lock->held, true, __ATOMIC_ACQUIRE));
  errno = saved;
}

void memwalkOwnOrShareLock(PoolLock* lock) {
  if (!__atomic_load_n(&lock->owner, __ATOMIC_RELAXED)) {
    __atomic_store_n(&lock->owner_is_inside, true, __ATOMIC_RELAXED);
    __atomic_store_n(&lock->owner, __builtin_thread_pointer(), __ATOMIC_RELAXED);
    __atomic_store_n(&lock->held, false, __ATOMIC_RELEASE);
    return;
  }
  int saved = errno;
  __atomic_store_n(&lock->owner, NULL, __ATOMIC_SEQ_CST);
  fenceAllThreads();
  awaitFalse(&lock->owner_is_inside);
  lock->shared = true;
  errno = saved;
}
