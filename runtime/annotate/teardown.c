// The list of hooks.
#undef MEMWALK_DISABLE  // it applies to callers, not to the library itself
#include "memwalk/teardown.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "teardown_exit.h"
#include "teardown_memory.h"

enum {
  kFirstCapacity = 32,
  // A hook may use a subsystem that an earlier hook freed, which then registers its hook again.
  // This limits how often that can repeat.
  kMostRoundsAtExit = 4,
};

typedef struct {
  void (*run)(void*);  // null once the hook has been run or cancelled
  void* argument;
  uint64_t serial;
  char subsystem[MEMWALK_SUBSYSTEM_NAME_MAX + 1];
} Hook;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;  // never held while a hook runs
static Hook* hooks;                                        // sorted by serial
static size_t count;                                       // including those whose `run` is null
static size_t capacity;
static uint64_t nextSerial;
static bool awaitsExit;
static int roundsAtExit;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void guardForks(void) { pthread_atfork(lock, unlock, unlock); }

// Moves the pending hooks to a new list, which has room for as many again.
static bool makeRoom(void) {
  size_t waiting = 0;
  for (size_t i = 0; i < count; ++i) waiting += hooks[i].run != NULL;
  const size_t newCapacity = kFirstCapacity + 2 * waiting;
  Hook* moved = mapRoots(newCapacity * sizeof(Hook));
  if (!moved) return false;
  for (size_t from = 0, to = 0; from < count; ++from) {
    if (hooks[from].run) moved[to++] = hooks[from];
  }
  if (hooks) unmapRoots(hooks, capacity * sizeof(Hook));
  hooks = moved;
  count = waiting;
  capacity = newCapacity;
  return true;
}

// The argument is cleared too, because a pointer left here would hide a leak.
static void forget(Hook* hook) {
  *hook = (Hook){.serial = hook->serial};
  while (count > 0 && !hooks[count - 1].run) --count;
}

static size_t countOlderThan(uint64_t serial) {
  size_t low = 0;
  for (size_t high = count; low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (hooks[middle].serial < serial) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// A null `subsystem` stands for any.
static Hook* newestBefore(uint64_t serial, const char* subsystem) {
  for (size_t i = countOlderThan(serial); i-- > 0;) {
    if (hooks[i].run && (!subsystem || strcmp(hooks[i].subsystem, subsystem) == 0))
      return &hooks[i];
  }
  return NULL;
}

// Returns whether any hook ran.
static bool runHooks(const char* subsystem) {
  bool ranAny = false;
  lock();
  uint64_t serial = nextSerial;
  for (Hook* next; (next = newestBefore(serial, subsystem)); ranAny = true) {
    void (*const run)(void*) = next->run;
    void* const argument = next->argument;
    serial = next->serial;
    forget(next);
    unlock();
    run(argument);
    lock();
  }
  unlock();
  return ranAny;
}

static void onExit(void) {
  lock();
  awaitsExit = false;
  const bool hasWork = count > 0 && ++roundsAtExit <= kMostRoundsAtExit;
  unlock();
  if (hasWork) memwalk_teardown_if_wanted(memwalk_teardown);
}

static int addHook(const char* subsystem, void (*run)(void*), void* argument) {
  if (!run) return EINVAL;
  lock();
  if (!awaitsExit) awaitsExit = atexit(onExit) == 0;
  const bool fits = awaitsExit && (count < capacity || makeRoom());
  if (fits) {
    hooks[count] = (Hook){.run = run, .argument = argument, .serial = nextSerial++};
    strcpy(hooks[count++].subsystem, subsystem);
  }
  unlock();
  return fits ? 0 : ENOMEM;
}

int memwalk_on_teardown(void (*hook)(void*), void* argument) { return addHook("", hook, argument); }

int memwalk_on_subsystem_teardown(const char* subsystem, void (*hook)(void*), void* argument) {
  if (!subsystem || !*subsystem) return EINVAL;
  if (strlen(subsystem) > MEMWALK_SUBSYSTEM_NAME_MAX) return ENAMETOOLONG;
  return addHook(subsystem, hook, argument);
}

int memwalk_cancel_teardown(void (*hook)(void*), void* argument) {
  int result = ENOENT;
  lock();
  for (size_t i = count; hook && result != 0 && i-- > 0;) {
    if (hooks[i].run != hook || hooks[i].argument != argument) continue;
    forget(&hooks[i]);
    result = 0;
  }
  unlock();
  return result;
}

void memwalk_teardown(void) { runHooks(NULL); }

int memwalk_teardown_subsystem(const char* subsystem) {
  if (!subsystem || !*subsystem) return EINVAL;
  // A hook may free the caller's string.
  char name[MEMWALK_SUBSYSTEM_NAME_MAX + 1];
  if (strlen(subsystem) >= sizeof name) return ENOENT;
  return runHooks(strcpy(name, subsystem)) ? 0 : ENOENT;
}
