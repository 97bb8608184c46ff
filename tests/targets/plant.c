// plant FAULT SEED: builds a heap by random calls, and then plants one fault at a random place.
// It prints the block that is to blame. With `busy` it has no fault, and never stops allocating.
//
// It keeps no list of its blocks but the one that any program has: the pointers to those in use.
#include "target.h"

enum { kSlots = 3000, kLargest = 20000 };

typedef struct {
  char* blocks[kSlots];
  size_t sizes[kSlots];
  uint32_t random;
} Heap;

static const char* fault;
Heap heaps[4];
char* volatile dangling;

static uint32_t below(Heap* heap, uint32_t limit) { return nextRandom(&heap->random) % limit; }

// Programs have a few sizes many times over, and some of every size.
static size_t chooseSize(Heap* heap) {
  static const size_t usual[] = {24, 40, 40, 56, 72, 136, 248};
  const size_t size = randomSize(&heap->random);
  return below(heap, 2) ? usual[below(heap, 7)] : 1 + size % kLargest;
}

enum { kText, kOneByte, kZeros, kRandom, kNumbers, kPointers, kStyles };

static void fill(Heap* heap, volatile char* to, size_t bytes, int style) {
  const char one = below(heap, 2) ? 'A' : (char)(1 + below(heap, 255));
  uintptr_t word = 0;
  for (size_t i = 0; i < bytes; ++i) {
    if (i % sizeof word == 0)
      word = style == kNumbers ? below(heap, 300) : (uintptr_t)heap->blocks[below(heap, kSlots)];
    to[i] = style == kText      ? (i + 1 == bytes ? 0 : (char)('a' + below(heap, 26)))
            : style == kOneByte ? one
            : style == kZeros   ? 0
            : style == kRandom  ? (char)below(heap, 256)
                                : (char)(word >> 8 * (i % sizeof word));
  }
}

static void churn(Heap* heap, int steps) {
  while (steps-- != 0) {
    const uint32_t slot = below(heap, kSlots);
    if (heap->blocks[slot] != NULL && below(heap, 4) != 0) {
      free(heap->blocks[slot]);
      heap->blocks[slot] = NULL;
      continue;
    }
    const size_t size = heap->sizes[slot] = chooseSize(heap);
    char* const block = heap->blocks[slot] = realloc(heap->blocks[slot], size);
    // Some of a block stays as malloc left it, old headers and all.
    fill(heap, block, 1 + below(heap, size < 300 ? size : 300), below(heap, kStyles));
    if (below(heap, 200) == 0) heap->blocks[slot] = NULL;  // a leak
  }
}

static uint32_t chooseSlot(Heap* heap, size_t leastBytes) {
  for (;;) {
    const uint32_t slot = below(heap, kSlots);
    if (heap->blocks[slot] != NULL && heap->sizes[slot] >= leastBytes) return slot;
  }
}

static void say(const void* culprit, int changed) {
  printf("{\"culprit\":\"%p\",\"changed\":%d}\n", culprit, changed);
  fflush(stdout);
}

// `changed` says whether the next block's header, or else its link, is now different.
static void overflow(Heap* heap) {
  char* const block = heap->blocks[chooseSlot(heap, 1)];
  const size_t usable = malloc_usable_size(block);
  const size_t past = 1 + below(heap, below(heap, 3) == 0 ? 8 : below(heap, 2) ? 32 : 200);
  const size_t before = *(volatile size_t*)(block + usable);
  fill(heap, block, usable + past, below(heap, kStyles));
  say(block, before != *(volatile size_t*)(block + usable));
}

// `changed` says whether one of its first two words is now different.
static void writeAfterFree(Heap* heap) {
  const uint32_t slot = chooseSlot(heap, 2 * sizeof(size_t));
  dangling = heap->blocks[slot];
  heap->blocks[slot] = NULL;
  free(dangling);
  volatile size_t* const words = (size_t*)dangling;
  const size_t before[] = {words[0], words[1]};
  const size_t offset = below(heap, 3) == 0 ? sizeof(size_t) : 0;
  const size_t lengths[] = {1, 4, sizeof(size_t), sizeof(size_t), heap->sizes[slot] - offset};
  fill(heap, dangling + offset, lengths[below(heap, 5)], below(heap, kStyles));
  say(dangling, before[0] != words[0] || before[1] != words[1]);
}

// Here the caller's code does not show what is passed, as with a program's own wrapper.
static __attribute__((noipa)) void release(void* block) { free(block); }

static void freeTwice(Heap* heap) {
  const uint32_t slot = chooseSlot(heap, 1);
  dangling = heap->blocks[slot];
  heap->blocks[slot] = NULL;
  free(dangling);
  for (uint32_t others = below(heap, 20); others != 0; --others) {
    const uint32_t other = chooseSlot(heap, 1);
    free(heap->blocks[other]);
    heap->blocks[other] = NULL;
  }
  const uint32_t isWrapped = below(heap, 2);
  say(dangling, 1);
  isWrapped ? release(dangling) : free(dangling);
}

static void freeInside(Heap* heap) {
  const uint32_t slot = chooseSlot(heap, 24);
  say(heap->blocks[slot], 1);
  const size_t offset = 1 + below(heap, heap->sizes[slot] - 1);
  dangling = heap->blocks[slot] + (below(heap, 2) && offset >= 16 ? offset & ~15 : offset);
  free(dangling);
}

static void* run(void* argument) {
  Heap* const heap = argument;
  churn(heap, strcmp(fault, "busy") == 0 ? -1 : 4000 + (int)below(heap, 12000));
  if (strcmp(fault, "overflow") == 0) overflow(heap);
  if (strcmp(fault, "write-after-free") == 0) writeAfterFree(heap);
  if (strcmp(fault, "double-free") == 0) freeTwice(heap);
  if (strcmp(fault, "invalid-free") == 0) freeInside(heap);
  _exit(0);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  useStaticOutputBuffer();
  // Pointers are written over sizes, so their low bytes must be the same in every run.
  sbrk((intptr_t)(-(uintptr_t)sbrk(0) % (64 << 20)));
  fault = argv[1];
  const uint32_t seed = (uint32_t)atoi(argv[2]);
  for (uint32_t i = 0; i < 4; ++i) heaps[i].random = (4 * seed + i + 1) * 2654435761U;
  if (strcmp(fault, "busy") == 0) {
    for (uint32_t i = 1; i < seed; ++i) startThread(run, &heaps[i]);
    say(NULL, 0);
  } else if (seed % 3 == 0) {
    pthread_join(startThread(run, heaps), NULL);
  }
  run(heaps);
}
