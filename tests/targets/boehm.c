// Scenes in a heap of the Boehm collector.
//
//   boehm swept | holders | offsets | halfway | busy | unused
#define _GNU_SOURCE
#include "adapters/boehm.h"

#include <gc/gc_mark.h>

#include "target.h"

enum { kNodes = 30000, kNodeBytes = 200, kDroppedBytes = 8 << 20, kBusyThreads = 3 };

// Each block of malloc's has a size that tells what holds it.
enum {
  kByObject = 1000,
  kByPointerFree = 2008,
  kByUncollectable = 3000,
  kByGarbage = 4008,
  kByFinalizer = 5000,
  kByRootTable = 6008,
  kByOffset = 7000,
  kByStackOffset = 8008,
  kByFreed = 9000,
};

static void* volatile kept[kNodes];
static void* weakLink;
static size_t markedBlocks, markedBytes;

static void** holding(void** object, size_t mallocBytes) {
  object[1] = calloc(1, mallocBytes);
  escape(object);
  return object;
}

// Neighbours share a page, so each page keeps half of its objects.
NOINLINE static void keepEveryOther(void) {
  GC_disable();
  for (size_t i = 0; i < 2 * kNodes; ++i) {
    void** node = GC_malloc(kNodeBytes);
    if (i % 2 == 0) kept[i / 2] = holding(node, 24);
  }
  escape(GC_malloc_atomic(kDroppedBytes));
  GC_enable();
}

static void countMarked(void* object, size_t bytes, void* unused) {
  ++markedBlocks;
  markedBytes += bytes;
}

static void* countAllMarked(void* unused) {
  GC_enumerate_reachable_objects_inner(countMarked, NULL);
  return NULL;
}

static void finalize(void* object, void* data) { free(data); }

NOINLINE static void plantHolders(void) {
  kept[0] = holding(GC_malloc(40), kByObject);
  kept[1] = holding(GC_malloc_atomic(40), kByPointerFree);
  GC_free(holding(GC_malloc_atomic(40), kByFreed));
  holding(GC_malloc_uncollectable(40), kByUncollectable);
  holding(GC_malloc(40), kByGarbage);
  GC_register_finalizer(GC_malloc(300), finalize, calloc(1, kByFinalizer), NULL, NULL);
  void** roots = calloc(1, kByRootTable);
  roots[1] = GC_malloc(500);
  GC_add_roots(roots, (char*)roots + kByRootTable);
  void* weak = GC_malloc(700);
  weakLink = (void*)GC_HIDE_POINTER(weak);
  GC_general_register_disappearing_link(&weakLink, weak);
}

NOINLINE static char* plantOffsets(void) {
  kept[0] = (char*)holding(GC_malloc(100), kByOffset) + 24;
  return (char*)holding(GC_malloc(100), kByStackOffset) + 24;
}

static void stopBeforeMarking(GC_EventType event) {
  if (event == GC_EVENT_POST_STOP_WORLD) announceAndWait();
}

static void* churn(void* seed) {
  uint32_t random = (uint32_t)(uintptr_t)seed;
  for (;;) escape(GC_malloc(1 + nextRandom(&random) % 300));
}

static void* idle(void* unused) {
  for (int i = 0; i < 1000; ++i) escape(GC_malloc(kNodeBytes));
  for (;;) pause();
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  escape(kept[1] = malloc(1));
  if (hasWord(argc, argv, "unused")) return announceAndWait(), 0;
  free(kept[1]);
  kept[1] = NULL;
  if (hasWord(argc, argv, "offsets")) GC_set_all_interior_pointers(hasWord(argc, argv, "all"));
  GC_INIT();
  if (hasWord(argc, argv, "registered")) GC_register_displacement(24);
  char* volatile onStack = NULL;
  if (hasWord(argc, argv, "holders")) {
    GC_disable();
    plantHolders();
  } else if (hasWord(argc, argv, "offsets")) {
    GC_disable();
    onStack = plantOffsets();
  } else {
    keepEveryOther();
    scrub();
    GC_gcollect();
    GC_gcollect_and_unmap();
    GC_call_with_alloc_lock(countAllMarked, NULL);
  }
  if (hasWord(argc, argv, "halfway")) {
    GC_start_mark_threads();
    startThread(idle, NULL);
    usleep(20000);
    GC_set_on_collection_event(stopBeforeMarking);
    GC_gcollect();
    return 0;
  }
  for (uintptr_t i = 1; i <= kBusyThreads && hasWord(argc, argv, "busy"); ++i)
    startThread(churn, (void*)i);
  printf("{\"marked\":{\"blocks\":%zu,\"bytes\":%zu},\"node\":%zu,\"statistics\":{", markedBlocks,
         markedBytes, (size_t)kept[kNodes - 1]);
  printStatistics();
  puts("}}");
  scrub();
  awaitLine();
  return 0;
}
