// Counts what each stack has allocated, has live, and had live at the peak, and the sizes
// that were asked for.
#pragma once

#include "layout/recording.h"
#include "preload/system.h"

typedef struct TallyTable TallyTable;

// One thread's share of the counts.
typedef struct {
  TallyTable* table;
  uint64_t* sizes;  // the table's
  bool isTableShared;
  uint32_t lastStack;  // of the block that the last call allocated, or 0 if it freed one
  size_t lastBytes;
  struct MemwalkRecordedTally* lastTally;
  intptr_t unreported;  // the change in live bytes that the total does not have yet
  intptr_t slack;       // how large that may get before it is added to the total
} ThreadTallies;

// The caller holds the store's lock. False if the recording has stopped.
bool startThreadTallies(ThreadTallies* tallies);
void forgetTallies(void);

enum Change { kAllocated, kFreed, kPutBack, kMapped };
// `sampleBytes` is 0 unless the recording is sampled.
void tally(ThreadTallies* tallies, uint32_t stack, size_t bytes, enum Change change,
           uint32_t sampleBytes);

uint64_t liveBytes(void);
size_t tallyCount(void);
// Fills MEMWALK_RECORDED_SHARES items, which start as zeros, in no order.
void findLargestStacks(struct MemwalkRecordedShare* shares);
