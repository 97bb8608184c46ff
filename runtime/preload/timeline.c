#include "preload/timeline.h"

#include "preload/seccomp_filters.h"
#include "preload/store.h"
#include "preload/tallies.h"

typedef struct MemwalkRecordedMoment Moment;

// Times are in milliseconds.
static struct {
  Chunk* chunk;
  uint64_t interval;
  uint64_t lastMoment;
  uint64_t lastShares;
  bool isTaken;
} timeline;

void startTimeline(void) {
  enum { kFirstInterval = 10 };
  __builtin_memset(&timeline, 0, sizeof timeline);
  timeline.interval = kFirstInterval;
  timeline.chunk = addChunk(MEMWALK_MOMENTS, 1, 0, 0, MEMWALK_RECORDED_MOMENTS * sizeof(Moment));
}

void releaseTimeline(void) { timeline.isTaken = false; }

// The descriptor is open only for an instant, as when glibc's own malloc reads from /proc.
static uint64_t readResidentBytes(void) {
  if (!isAlwaysAllowed(kClose)) return 0;
  const long file = openFile("/proc/self/statm", 0);
  if (isError(file)) return 0;
  char text[48] = "";
  SYSTEM_CALL(kRead, file, text, sizeof text - 1);
  closeFile(file);
  const char* next = text;
  takeNumber(&next);
  const long pages = takeNumber(&next);
  return pages < 0 ? 0 : (uint64_t)pages * kPage;
}

// Keeps one moment of each pair: the first, unless only the second has shares.
static void dropEveryOther(Chunk* chunk) {
  Moment* const moments = (Moment*)(chunk + 1);
  PUBLISH(chunk->count, 1);
  for (size_t i = 1; i < MEMWALK_RECORDED_MOMENTS / 2; ++i) {
    moments[i] = moments[2 * i + (moments[2 * i].hasShares < moments[2 * i + 1].hasShares)];
    PUBLISH(chunk->count, i + 1);
  }
  timeline.interval *= 2;
}

static void addMoment(Chunk* chunk, uint32_t time, uint64_t now) {
  // Finding the shares reads every tally. This keeps it to about a thousandth of the time.
  enum { kTalliesInMillisecond = 100 };
  if (chunk->count >= MEMWALK_RECORDED_MOMENTS) dropEveryOther(chunk);
  const uint32_t count = chunk->count % MEMWALK_RECORDED_MOMENTS;
  Moment* const moment = (Moment*)(chunk + 1) + count;
  __builtin_memset(moment, 0, sizeof *moment);
  moment->time = time;
  moment->liveBytes = liveBytes();
  moment->residentBytes = readResidentBytes();
  if ((now - timeline.lastShares) * kTalliesInMillisecond >= tallyCount()) {
    findLargestStacks(moment->shares);
    moment->hasShares = true;
    timeline.lastShares = now;
  }
  timeline.lastMoment = now;
  PUBLISH(chunk->count, count + 1);
}

void advanceTimeline(uint32_t time) {
  if (timeline.chunk == NULL || __atomic_exchange_n(&timeline.isTaken, true, __ATOMIC_ACQUIRE))
    return;
  const uint64_t now = memwalkMillisecondsOf(time);
  if (now >= timeline.lastMoment + timeline.interval) addMoment(timeline.chunk, time, now);
  PUBLISH(timeline.isTaken, false);
}
