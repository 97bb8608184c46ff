// Tells Memcheck and AddressSanitizer, the checkers, what happens in one pool. The caller holds the
// pool's lock.
#pragma once

#include "pool_map.h"

#pragma GCC visibility push(hidden)

typedef struct {
  bool active;  // If false, no checker is running, and the calls below can be skipped.
  bool valgrind;
  bool zeroed;
  size_t red_zone;
  // Valgrind's key for the pool, inverted so that a leak check does not take it for a pointer.
  uintptr_t inverted_key;
  size_t chunks;
  void* dummy_block;
  // What we have poisoned for AddressSanitizer. Poison stays after munmap, so we must remove it
  // ourselves.
  PoolMap poisoned;
  uint64_t poisoned_root;
} Checker;

typedef enum { HIDDEN, UNINITIALISED, INITIALISED } Access;

void memwalkCheckerOpen(Checker* checker, uintptr_t key, size_t redZone, bool zeroed,
                        unsigned valgrindFlags);
void memwalkCheckerClose(Checker* checker);
void memwalkCheckerRename(Checker* checker, uintptr_t key);

void memwalkCheckerAlloc(Checker* checker, Extent chunk);
void memwalkCheckerFree(Checker* checker, Extent chunk);
// Frees every chunk of `chunks` that starts in the range.
void memwalkCheckerFreeAll(Checker* checker, PoolMap* chunks, Extent range);
// Makes Memcheck report a free of `address`, where no chunk starts, with the caller's stack.
void memwalkCheckerBadFree(Checker* checker, uint64_t address);
// `kept` is the part of `now` that holds what the program wrote.
void memwalkCheckerReshape(Checker* checker, Extent old, Extent now, Extent kept);
// Valgrind's MEMPOOL_CHANGE, which leaves access as it was.
void memwalkCheckerChange(Checker* checker, uint64_t old, Extent now);
// Frees what starts in `range` of `chunks`, and allocates all of `moved`, which lies in `target`.
void memwalkCheckerMoveAll(Checker* checker, PoolMap* chunks, Extent range, PoolMap* moved,
                           Extent target);
// Sets the access of the bytes in the range that no chunk of `chunks` covers.
void memwalkCheckerSetGaps(Checker* checker, PoolMap* chunks, Extent range, Access access);

// Unpoisons the range for AddressSanitizer, even if something else poisoned it.
void memwalkUnpoison(Extent range);

#pragma GCC visibility pop
