#include "preload/sampling.h"

#include "preload/store.h"

struct Sampling sampling;
THREAD_LOCAL size_t bytesToPoint;

static uint64_t drawCount;

void startSampling(void) {
  if (sampling.bytes == 0) return;
  recording->sampleBytes = sampling.bytes;
  sampling.leastSure = sampling.bytes / 2;
  sampling.filter = allocateScratch(kFilterSlots);
}

// SplitMix64. It uses no floating point, whose flags and traps are the program's.
static uint32_t randomBelow(uint32_t limit) {
  uint64_t bits = (ADD(drawCount, 1) + runId()) * UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return (bits >> 32) * limit >> 32;
}

// No gap is shorter than a small block, so no block has two points.
static size_t drawGap(void) { return sampling.leastSure + randomBelow(sampling.bytes + 1); }

// The distance from an arbitrary byte to the next point. With it, the first blocks of a thread are
// as likely to be chosen as any others.
static size_t drawFirstGap(void) {
  if (randomBelow(2) == 0) return 1 + randomBelow(sampling.leastSure);
  return sampling.leastSure + least(randomBelow(sampling.bytes), randomBelow(sampling.bytes));
}

bool chooseBlock(size_t bytes) {
  if (bytes >= sampling.leastSure) return true;
  if (bytesToPoint == 0) bytesToPoint = drawFirstGap();
  if (passOver(bytes)) return false;
  bytesToPoint += drawGap() - bytes;
  return true;
}

// A count that has reached its limit stays there.
void countInFilter(uintptr_t block, int change) {
  if (sampling.filter == NULL) return;
  uint8_t* const slot = &sampling.filter[filterSlotOf(block)];
  uint8_t count = LOAD(*slot);
  while (count != UINT8_MAX && !__atomic_compare_exchange_n(slot, &count, count + change, false,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}
