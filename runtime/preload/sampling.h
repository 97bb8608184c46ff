// Chooses the blocks of a sampled recording. Points are set at random gaps along the bytes that a
// thread allocates, and a small block is recorded if a point falls in it. See memwalkWeightOf.
#pragma once

#include "preload/system.h"

enum { kFilterSlots = 1 << 16 };

extern struct Sampling {
  uint32_t bytes;    // the mean gap, or 0 if every block is recorded
  size_t leastSure;  // a block of this size is always recorded; 0 if every block is
  // How many recorded blocks have each hash of an address. Null if every block is recorded.
  uint8_t* filter;
} sampling;

// The distance to the thread's next point. 0 until it has one.
extern THREAD_LOCAL size_t bytesToPoint;

// Call it each time that the store is opened.
void startSampling(void);

// Counts a block and returns true, if it is plainly not in the sample. Otherwise nothing changes.
static INLINE bool passOver(size_t bytes) {
  if (bytes >= sampling.leastSure || UNLIKELY(bytes >= bytesToPoint)) return false;
  bytesToPoint -= bytes;
  return true;
}
// Counts a block, and returns whether to record it.
bool chooseBlock(size_t bytes);

static INLINE size_t filterSlotOf(uintptr_t block) { return (block >> 4) % kFilterSlots; }
static INLINE bool isSurelyUnrecorded(const void* block) {
  const uint8_t* const filter = sampling.filter;
  return filter != NULL &&
         __atomic_load_n(&filter[filterSlotOf((uintptr_t)block)], __ATOMIC_RELAXED) == 0;
}
// `change` is 1 for a record that was added, and -1 for one that was taken.
void countInFilter(uintptr_t block, int change);
