#include "checker.h"

#include <sys/mman.h>
#include <valgrind/memcheck.h>

#include "pool_metadata.h"

// Null unless the program has AddressSanitizer.
__attribute__((weak, visibility("default"))) void __asan_poison_memory_region(const volatile void*,
                                                                              size_t);
__attribute__((weak, visibility("default"))) void __asan_unpoison_memory_region(
    const volatile void*, size_t);

enum { ASAN_GRANULE = 8 };

static uintptr_t keyOf(const Checker* checker) { return ~checker->inverted_key; }

static Extent inWholeGranules(Extent range) {
  uint64_t inner = ASAN_GRANULE - 1;
  return (Extent){range.start & ~inner, (range.end + inner) & ~inner};
}

static void poison(Checker* checker, Extent range) {
  if (!__asan_poison_memory_region || range.start >= range.end) return;
  if (!memwalkMapCover(&checker->poisoned, inWholeGranules(range))) return;
  __asan_poison_memory_region(follow(range.start), sizeOf(range));
}

void memwalkUnpoison(Extent range) {
  if (__asan_unpoison_memory_region)
    __asan_unpoison_memory_region(follow(range.start), sizeOf(range));
}

static void unpoison(Checker* checker, Extent range) {
  if (!__asan_unpoison_memory_region) return;
  memwalkUnpoison(range);
  // A granule at the end may keep some of its poison.
  Extent unpoisoned = inWholeGranules(range);
  if (unpoisoned.end > range.end) unpoisoned.end -= ASAN_GRANULE;
  memwalkMapUncover(&checker->poisoned, unpoisoned);
}

static void setMemcheckAccess(Extent range, Access access) {
  switch (access) {
    case HIDDEN: VALGRIND_MAKE_MEM_NOACCESS(range.start, sizeOf(range)); break;
    case UNINITIALISED: VALGRIND_MAKE_MEM_UNDEFINED(range.start, sizeOf(range)); break;
    case INITIALISED: VALGRIND_MAKE_MEM_DEFINED(range.start, sizeOf(range)); break;
  }
}

// Memcheck looks for lost chunks only while at least one malloc block is allocated. So a pool that
// has chunks also registers a dummy block of size 0.
static void countChunks(Checker* checker, size_t chunks) {
  checker->chunks = chunks;
  if (chunks > 0 && !checker->dummy_block) {
    checker->dummy_block = &checker->dummy_block;
    VALGRIND_MALLOCLIKE_BLOCK(checker->dummy_block, 0, 0, true);
  } else if (chunks == 0 && checker->dummy_block) {
    VALGRIND_FREELIKE_BLOCK(checker->dummy_block, 0);
    checker->dummy_block = NULL;
  }
}

// Memcheck cuts a chunk's size to 32 bits.
static bool isTooBigForMemcheck(Extent chunk) { return sizeOf(chunk) > UINT32_MAX; }

static void freeInMemcheck(Checker* checker, Extent chunk) {
  if (!checker->valgrind) return;
  VALGRIND_MEMPOOL_FREE(keyOf(checker), chunk.start);
  if (isTooBigForMemcheck(chunk)) setMemcheckAccess(chunk, HIDDEN);
  countChunks(checker, checker->chunks - 1);
}

void memwalkCheckerOpen(Checker* checker, uintptr_t key, size_t redZone, bool zeroed,
                        unsigned valgrindFlags) {
  checker->valgrind = RUNNING_ON_VALGRIND;
  checker->active = checker->valgrind || __asan_poison_memory_region;
  checker->zeroed = zeroed;
  checker->red_zone = redZone;
  checker->inverted_key = ~key;
  checker->poisoned.root = &checker->poisoned_root;
  VALGRIND_CREATE_MEMPOOL_EXT(key, redZone, zeroed, valgrindFlags);
}

void memwalkCheckerClose(Checker* checker) {
  VALGRIND_DESTROY_MEMPOOL(keyOf(checker));
  countChunks(checker, 0);
  Extent run;
  for (Extent rest = EVERYWHERE; nextRun(&checker->poisoned, &rest, true, &run);)
    memwalkUnpoison(run);
  memwalkMapRelease(&checker->poisoned);
}

void memwalkCheckerRename(Checker* checker, uintptr_t key) {
  VALGRIND_MOVE_MEMPOOL(keyOf(checker), key);
  checker->inverted_key = ~key;
}

void memwalkCheckerAlloc(Checker* checker, Extent chunk) {
  if (checker->valgrind) {
    VALGRIND_MEMPOOL_ALLOC(keyOf(checker), chunk.start, sizeOf(chunk));
    if (isTooBigForMemcheck(chunk))
      setMemcheckAccess(chunk, checker->zeroed ? INITIALISED : UNINITIALISED);
    countChunks(checker, checker->chunks + 1);
  }
  poison(checker, (Extent){chunk.start - checker->red_zone, chunk.start});
  unpoison(checker, chunk);
  poison(checker, (Extent){chunk.end, chunk.end + checker->red_zone});
}

void memwalkCheckerFree(Checker* checker, Extent chunk) {
  freeInMemcheck(checker, chunk);
  poison(checker, chunk);
}

void memwalkCheckerFreeAll(Checker* checker, PoolMap* chunks, Extent range) {
  // Adjacent chunks are poisoned in one call, so that a granule shared by two is poisoned too.
  Extent run = {0, 0};
  for (Extent chunk; memwalkMapNext(chunks, &range, &chunk); run.end = chunk.end) {
    freeInMemcheck(checker, chunk);
    if (chunk.start == run.end) continue;
    poison(checker, run);
    run.start = chunk.start;
  }
  poison(checker, run);
}

void memwalkCheckerBadFree(Checker* checker, uint64_t address) {
  VALGRIND_MEMPOOL_FREE(keyOf(checker), address);
}

// Memcheck's request to change a chunk sorts the whole pool. So we free the chunk and allocate it
// again, and meanwhile keep here which of its bits are initialised.
typedef struct {
  Extent range;
  char* bits;  // Null if there was no memory. Then everything counts as initialised.
} Validity;

static Validity openValidity(const Checker* checker, Extent range) {
  return (Validity){
      range, checker->valgrind ? memwalkMapAnonymous(sizeOf(range), PROT_READ | PROT_WRITE) : NULL};
}

static void saveValidity(const Validity* validity, Extent part) {
  if (!validity->bits) return;
  (void)VALGRIND_GET_VBITS(follow(part.start),
                           validity->bits + (part.start - validity->range.start), sizeOf(part));
}

static void restoreValidity(const Validity* validity, Extent part) {
  setMemcheckAccess(part, INITIALISED);
  if (!validity->bits) return;
  (void)VALGRIND_SET_VBITS(follow(part.start),
                           validity->bits + (part.start - validity->range.start), sizeOf(part));
}

static void closeValidity(const Validity* validity) {
  if (validity->bits) munmap(validity->bits, sizeOf(validity->range));
}

void memwalkCheckerReshape(Checker* checker, Extent old, Extent now, Extent kept) {
  Validity validity = openValidity(checker, kept);
  saveValidity(&validity, kept);
  memwalkCheckerFree(checker, old);
  memwalkCheckerAlloc(checker, now);
  restoreValidity(&validity, kept);
  closeValidity(&validity);
}

void memwalkCheckerChange(Checker* checker, uint64_t old, Extent now) {
  VALGRIND_MEMPOOL_CHANGE(keyOf(checker), old, now.start, sizeOf(now));
  unpoison(checker, now);
}

void memwalkCheckerMoveAll(Checker* checker, PoolMap* chunks, Extent range, PoolMap* moved,
                           Extent target) {
  Validity validity = openValidity(checker, target);
  Extent chunk;
  for (Extent rest = target; memwalkMapNext(moved, &rest, &chunk);) saveValidity(&validity, chunk);
  memwalkCheckerFreeAll(checker, chunks, range);
  for (Extent rest = target; memwalkMapNext(moved, &rest, &chunk);) {
    memwalkCheckerAlloc(checker, chunk);
    restoreValidity(&validity, chunk);
  }
  closeValidity(&validity);
}

void memwalkCheckerSetGaps(Checker* checker, PoolMap* chunks, Extent range, Access access) {
  for (Extent gap; nextRun(chunks, &range, false, &gap);) {
    setMemcheckAccess(gap, access);
    (access == HIDDEN ? poison : unpoison)(checker, gap);
  }
}
