// Leaks nothing, and has a thread whose cache holds 28 freed blocks.
//
// The thread inherits an arena with a free chunk a little larger than a cache, which glibc 2.43
// then uses for one. With `moved`, the cache is copied to a block of a size that no known release
// uses.
#define _GNU_SOURCE
#include <gnu/libc-version.h>

#include "target.h"

enum { kSizes = 4, kEach = 7, kBlocks = kSizes * kEach };

static void* volatile kept[4];
static void* volatile blocks[kBlocks];

static void* leaveFreeChunks(void* unused) {
  const size_t sizes[] = {100, 100, 792};
  for (int i = 0; i < 3; ++i) {
    blocks[i] = malloc(sizes[i]);
    kept[i] = malloc(24);
  }
  for (int i = 0; i < 3; ++i) free(blocks[i]);
  return unused;
}

// The cache is the block, among those that libc's TLS points to, that has the last freed block.
NOINLINE static void moveCache(const void* lastFreed) {
  void** slot = (void**)pthread_self();
  for (;; --slot) {
    const uintptr_t distance = (uintptr_t)lastFreed - (uintptr_t)*slot;
    if (distance < (1 << 16) && memmem(*slot, 760, &lastFreed, sizeof lastFreed) != NULL &&
        (uintptr_t)*slot % 4096 > 64)
      break;
  }
  void* const old = *slot;
  const size_t bytes = malloc_usable_size(old);
  *slot = memcpy(calloc(1, 4000), old, bytes);
  kept[3] = memset(old, 0, bytes);
}

static void* fillCache(void* isMoved) {
  static void* volatile first;
  first = malloc(100);
  for (int i = 0; i < kBlocks; ++i) blocks[i] = calloc(1, 200 + i / kEach * 16);
  for (int i = 0; i < kBlocks; ++i) free(blocks[i]);
  if (isMoved != NULL) moveCache(blocks[kBlocks - 1]);
  for (int i = 0; i < kBlocks; ++i) blocks[i] = NULL;
  scrub();
  printf("{\"glibc\": \"%s\", \"cached\": %d}\n", gnu_get_libc_version(), kBlocks);
  awaitLine();
  return NULL;
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  pthread_join(startThread(leaveFreeChunks, NULL), NULL);
  pthread_join(startThread(fillCache, hasWord(argc, argv, "moved") ? argv : NULL), NULL);
  return 0;
}
