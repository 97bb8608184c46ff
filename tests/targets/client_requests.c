// An allocator that knows only Valgrind. It prints what each of its own leak checks counts.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <valgrind/memcheck.h>

#define APART __attribute__((noinline))

enum { kArenaBytes = 1 << 20, kStep = 64, kMany = 3000 };

static char* arena;
static char* mapped;
static int pool, renamed, metapool;
static void* volatile kept;

APART static void count(const char* stage) {
  unsigned long lost = 0;
  unsigned long possible = 0;
  unsigned long blocks = 0;
  unsigned long other = 0;
  VALGRIND_DO_QUICK_LEAK_CHECK;
  VALGRIND_COUNT_LEAKS(lost, possible, other, other);
  VALGRIND_COUNT_LEAK_BLOCKS(blocks, other, other, other);
  printf("%s: %lu bytes in %lu blocks, %lu possibly\n", stage, lost, blocks, possible);
}

// The sum is in a vector register across the requests.
APART static double takeBlocks(void) {
  double sum = 0.5;
  for (size_t i = 1; i <= 10; ++i) {
    VALGRIND_MALLOCLIKE_BLOCK(arena + i * kStep, 32, 0, 1);
    sum = sum * 1.5 + (double)i;
  }
  return sum;
}

APART static void changeBlocks(void) {
  VALGRIND_FREELIKE_BLOCK(arena + kStep, 0);
  VALGRIND_RESIZEINPLACE_BLOCK(arena + (size_t)2 * kStep, 32, 41, 0);
  kept = arena + (size_t)3 * kStep;
}

APART static void takeChunks(void) {
  if (!RUNNING_ON_VALGRIND) return;
  VALGRIND_CREATE_MEMPOOL(&pool, 0, 1);
  for (size_t i = 1; i <= kMany; ++i)
    VALGRIND_MEMPOOL_ALLOC(&pool, mapped + (i * 7 % kMany + 1) * kStep, 1 + i % 40);
}

APART static void changeChunks(void) {
  for (size_t i = 3; i <= kMany; i += 3) VALGRIND_MEMPOOL_FREE(&pool, mapped + i * kStep);
  VALGRIND_MOVE_MEMPOOL(&pool, &renamed);
  VALGRIND_MEMPOOL_TRIM(&renamed, mapped + (size_t)10 * kStep - 8, 100 * kStep);
  VALGRIND_MEMPOOL_CHANGE(&renamed, mapped + (size_t)10 * kStep, mapped + kStep, 50);
  printf("exist: %u %u\n", VALGRIND_MEMPOOL_EXISTS(&pool), VALGRIND_MEMPOOL_EXISTS(&renamed));
}

APART static void freeSuperblock(void) {
  char* const start = mapped + kArenaBytes / 2;
  VALGRIND_CREATE_MEMPOOL_EXT(&metapool, 0, 1,
                              VALGRIND_MEMPOOL_METAPOOL | VALGRIND_MEMPOOL_AUTO_FREE);
  VALGRIND_MEMPOOL_ALLOC(&metapool, start, 4096);
  VALGRIND_MALLOCLIKE_BLOCK(start + kStep, 16, 0, 1);
  VALGRIND_MEMPOOL_FREE(&metapool, start);
  VALGRIND_MEMPOOL_ALLOC(&metapool, start, 100);
  VALGRIND_DESTROY_MEMPOOL(&metapool);
}

// Stale addresses would hide a leak from either tool.
APART static void forget(void) {
  volatile char frames[8192];
  for (size_t i = 0; i < sizeof frames; ++i) frames[i] = 0;
#if defined(__x86_64__)
  __asm__ volatile(".irp r,eax,ecx,edx,esi,edi,r8d,r9d,r10d,r11d; xor %%\\r, %%\\r; .endr"
                   :
                   :
                   : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
#endif
}

int main(void) {
  arena = calloc(1, kArenaBytes);
  mapped = mmap(NULL, kArenaBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  printf("sum: %f\n", takeBlocks());
  void (*const stages[])(void) = {forget, changeBlocks, takeChunks, changeChunks, freeSuperblock};
  for (size_t i = 0; i < sizeof stages / sizeof *stages; ++i) {
    stages[i]();
    forget();
    count("lost");
  }
}
