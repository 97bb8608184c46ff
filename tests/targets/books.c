// Drives malloc at random from several threads, and prints its own books.
//
//   books SEED THREADS [WORD...]
//
// many-heaps  the threads' arenas outgrow their first heap
// sbrk        the program calls sbrk itself, between malloc's calls
// brk-blocked a mapping is in the heap's way, so that the main arena becomes non-contiguous
// no-brk      the mapping is in the way from the start
// gap=A,B,C   with sbrk: the sizes of the program's first three calls
// odd-peak    the most that was ever mmapped equals the address of one of its variables
// fork        it is a forked child that prints and waits: the other threads' caches are orphans
// exit        it exits without waiting
#define _GNU_SOURCE
#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "target.h"

enum { kSlots = 6000, kSteps = 30000, kMostThreads = 8, kLeaksEach = 5, kBallast = 1200 };

// Threads share the slots, so that each frees blocks from the others' arenas.
static void* slots[kSlots];
static void* ballast[kMostThreads][kBallast];
static uintptr_t lost[kMostThreads][kLeaksEach];
static pthread_barrier_t barrier;
static uint32_t seed;
static size_t gaps[3];
static int manyHeaps, callsSbrk, blocksBrk;

// A recycled block is cleared, so that no stale pointer in it hides a planted leak.
static void* cleared(void* block) {
  REQUIRE(block != NULL);
  const size_t usable = malloc_usable_size(block);
  escape(block);
  memset(block, 0, usable);
  return block;
}

static void step(uint32_t* random) {
  void** slot = &slots[nextRandom(random) % kSlots];
  void* block = __atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL);
  const uint32_t action = nextRandom(random) % 10;
  if (action < 2) {
    block = cleared(realloc(block, randomSize(random)));
  } else {
    free(block);
    block = action < 5   ? NULL
            : action < 8 ? cleared(malloc(randomSize(random)))
            : action < 9
                ? cleared(calloc(1, randomSize(random)))
                : cleared(memalign((size_t)32 << nextRandom(random) % 12, randomSize(random)));
  }
  free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

// Old releases count their mmapped blocks with no lock, and would make mallinfo a poor witness.
// sbrk has no lock either, and any thread's step may move the break.
static void stepSafely(uint32_t* random) {
  const int takesTurns = __GLIBC_MINOR__ < 19 || callsSbrk || blocksBrk;
  if (takesTurns) pthread_mutex_lock(&turn);
  step(random);
  if (takesTurns) pthread_mutex_unlock(&turn);
}

static void obstructBrk(void) {
  pthread_mutex_lock(&turn);
  char* const next = (char*)sbrk(0) + (-(uintptr_t)sbrk(0) & 4095);
  REQUIRE(mmap(next, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == next);
  pthread_mutex_unlock(&turn);
}

NOINLINE static void work(uintptr_t number) {
  uint32_t random = seed * 977 + (uint32_t)number + 1;
  // First of all: a fresh address is one that no stale pointer names.
  for (int i = 0; i < kLeaksEach; ++i) {
    lost[number][i] = hidden((uintptr_t)cleared(malloc(i == 0 ? 300000 : 24 + 100 * (size_t)i)));
  }
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < kSteps; ++i) {
    stepSafely(&random);
    if (number == 0 && callsSbrk && i % 1000 == 0 && (!blocksBrk || i < 3000)) {
      const size_t bytes =
          i < 3000 && gaps[0] != 0 ? gaps[i / 1000] : 1 + nextRandom(&random) % 9000;
      pthread_mutex_lock(&turn);
      memset(sbrk((intptr_t)bytes), 0xa5, bytes);
      pthread_mutex_unlock(&turn);
    }
    if (number == 0 && blocksBrk && i == 3000) obstructBrk();
    if ((manyHeaps || number == 0) && i % (kSteps / kBallast) == 0) {
      const size_t bytes = (manyHeaps ? 100000 : 3000) + nextRandom(&random) % 1000;
      ballast[number][i / (kSteps / kBallast)] = cleared(malloc(bytes));
    }
  }
}

static void* worker(void* number) {
  work((uintptr_t)number);
  scrub();
  pthread_barrier_wait(&barrier);
  for (;;) pause();
}

static void printBlocks(void* const* blocks, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (blocks[i] != NULL) printf("[%zu,%zu],", (size_t)blocks[i], malloc_usable_size(blocks[i]));
  }
}

NOINLINE static void printBooks(size_t threads) {
#if __GLIBC_MINOR__ >= 33
  const struct mallinfo2 totals = mallinfo2();
#else
  const struct mallinfo totals = mallinfo();
#endif
  printf(
      "{\"pid\":%d,\"glibc\":\"%s\",\"mallinfo\":{\"arena\":%zu,\"ordblks\":%zu,\"fordblks\":%zu,"
      "\"smblks\":%zu,"
      "\"fsmblks\":%zu,\"hblks\":%zu,\"hblkhd\":%zu},\"kept\":[",
      getpid(), gnu_get_libc_version(), (size_t)totals.arena, (size_t)totals.ordblks,
      (size_t)totals.fordblks, (size_t)totals.smblks, (size_t)totals.fsmblks, (size_t)totals.hblks,
      (size_t)totals.hblkhd);
  printBlocks(slots, kSlots);
  printBlocks(&ballast[0][0], (size_t)kMostThreads * kBallast);
  printf("null],\"lost\":[");
  for (size_t i = 0; i < threads * kLeaksEach; ++i) {
    void* const block = (void*)hidden(lost[i / kLeaksEach][i % kLeaksEach]);
    printBlocks(&block, 1);
  }
  puts("null]}");
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 3);
  seed = (uint32_t)strtoul(argv[1], NULL, 10);
  const size_t threads = strtoul(argv[2], NULL, 10);
  REQUIRE(threads >= 1 && threads <= kMostThreads);
  manyHeaps = hasWord(argc, argv, "many-heaps");
  callsSbrk = hasWord(argc, argv, "sbrk");
  blocksBrk = hasWord(argc, argv, "brk-blocked");
  sscanf(argv[argc - 1], "gap=%zu,%zu,%zu", &gaps[0], &gaps[1], &gaps[2]);
  useStaticOutputBuffer();
  // Left to itself the threshold soon rises past every size here.
  if (seed % 2 == 1) mallopt(M_MMAP_THRESHOLD, 128 * 1024);
  if (hasWord(argc, argv, "no-brk")) obstructBrk();
  if (hasWord(argc, argv, "odd-peak")) free(cleared(malloc((uintptr_t)&ballast[4])));

  pthread_barrier_init(&barrier, NULL, (unsigned)threads);
  for (uintptr_t number = 1; number < threads; ++number) startThread(worker, (void*)number);
  work(0);
  pthread_barrier_wait(&barrier);
  if (hasWord(argc, argv, "fork") && fork() != 0) _exit(wait(NULL) < 0);
  prctl(0x59616d61, -1L);  // PR_SET_PTRACER_ANY, which a fork clears and old headers lack
  printBooks(threads);
  scrub();
  if (!hasWord(argc, argv, "exit")) awaitLine();
  return 0;
}
