// Ends with status 0 while three threads do nothing but allocate and free.
//
//   busy_exit [_exit|quick_exit|syscall] [blocked] [leak] [damage]
#include <signal.h>
#include <sys/syscall.h>

#include "target.h"

enum { kThreads = 3, kSlots = 64 };

static pthread_barrier_t started;
static void* volatile kept[2];

static void* churn(void* seed) {
  uint32_t random = (uintptr_t)seed;
  void* volatile slots[kSlots] = {0};
  for (uint64_t round = 0;; ++round) {
    const uint32_t i = nextRandom(&random) % kSlots;
    if (round % 4 == 0) {
      slots[i] = realloc(slots[i], randomSize(&random));
    } else {
      free(slots[i]);
      slots[i] = malloc(randomSize(&random));
    }
    if (round == 1000) pthread_barrier_wait(&started);
  }
}

NOINLINE static void lose(void) { escape(malloc(776)); }

NOINLINE static void overflow(void) {
  kept[0] = malloc(2000);
  kept[1] = malloc(2000);
  memset(kept[0], 0x41, malloc_usable_size(kept[0]) + sizeof(size_t));
}

int main(int argc, char** argv) {
  sigset_t all;
  sigfillset(&all);
  if (hasWord(argc, argv, "blocked")) sigprocmask(SIG_BLOCK, &all, NULL);
  pthread_barrier_init(&started, NULL, kThreads + 1);
  for (uintptr_t seed = 1; seed <= kThreads; ++seed) startThread(churn, (void*)seed);
  pthread_barrier_wait(&started);
  usleep(2000);
  if (hasWord(argc, argv, "leak")) lose();
  if (hasWord(argc, argv, "damage")) overflow();
  scrub();
  if (hasWord(argc, argv, "_exit")) _exit(0);
  if (hasWord(argc, argv, "quick_exit")) quick_exit(0);
  if (hasWord(argc, argv, "syscall")) syscall(SYS_exit_group, 0);
  return 0;
}
