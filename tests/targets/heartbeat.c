// heartbeat [WORD [COUNT]]...: one thread wakes every millisecond. For each line on stdin it prints
// the longest time between two of those since the last line.
//
// threads N   N threads sleep        mappings N  it has N mappings
// busy N      N threads allocate     resizing N  N threads resize blocks of megabytes
// mebibytes N it has so much to copy vfork       a thread waits for a vfork child for ever
#define _GNU_SOURCE
#include <sys/mman.h>
#include <time.h>

#include "target.h"

static int64_t longestStall;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void* beat(void* unused) {
  for (int64_t last = now();;) {
    usleep(1000);
    const int64_t time = now();
    if (time - last > __atomic_load_n(&longestStall, __ATOMIC_RELAXED))
      __atomic_store_n(&longestStall, time - last, __ATOMIC_RELAXED);
    last = time;
  }
  return unused;
}

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

static void* allocate(void* mostBytes) {
  void* slots[16] = {0};
  for (uint32_t random = (uint32_t)gettid();; escape(slots)) {
    void** slot = &slots[nextRandom(&random) % 16];
    *slot = realloc(*slot, 1 + nextRandom(&random) % (uintptr_t)mostBytes);
  }
  return NULL;
}

static void* waitInVfork(void* unused) {
  const pid_t parent = getpid();
  // NOLINTBEGIN(clang-analyzer-*): a child that lingers is the point
  if (vfork() != 0) return unused;
  while (getppid() == parent) usleep(10000);
  _exit(0);
  // NOLINTEND(clang-analyzer-*)
}

static long countAfter(char** words, const char* word) {
  for (; *words != NULL; ++words) {
    if (strcmp(*words, word) == 0) return strtol(words[1], NULL, 10);
  }
  return 0;
}

int main(int argc, char** argv) {
  static char* volatile ballast;
  useStaticOutputBuffer();
  startThread(beat, NULL);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 65536);
  for (long i = countAfter(argv, "threads"); i > 0; --i)
    REQUIRE(pthread_create(&(pthread_t){0}, &small, idle, NULL) == 0);
  for (long i = countAfter(argv, "mappings"); i > 0; --i) {
    // Neighbours differ, or the kernel would join them.
    char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    if (i % 2 == 0) mprotect(page, 4096, PROT_READ);
  }
  const size_t bytes = (size_t)countAfter(argv, "mebibytes") << 20;
  ballast = memset(malloc(bytes), 1, bytes);
  for (long i = countAfter(argv, "busy"); i > 0; --i) startThread(allocate, (void*)3000);
  for (long i = countAfter(argv, "resizing"); i > 0; --i) startThread(allocate, (void*)4000000);
  if (hasWord(argc, argv, "vfork")) startThread(waitInVfork, NULL);
  do {
    usleep(5000);  // for the beat that ends a stall
    printf("{\"stall_ns\":%ld}\n", (long)__atomic_exchange_n(&longestStall, 0, __ATOMIC_RELAXED));
  } while (awaitLine());
  _exit(0);
}
