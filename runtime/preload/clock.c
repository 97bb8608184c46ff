#include "preload/clock.h"

#include "layout/recording.h"
#include "preload/symbols.h"

enum { kBillion = 1000000000, kMillion = 1000000 };

static int readClockBySystemCall(int clock, Time* time) {
  *time = (Time){0};
  return SYSTEM_CALL(kClockGettime, clock, time, 0);
}

static int (*readClock)(int, Time*) = readClockBySystemCall;

// This uses the vDSO directly, because a library that fakes the time may have replaced libc's
// clock_gettime.
void findClock(void) {
  void* const fast = findExport("__vdso_clock_gettime");
  if (fast != NULL) readClock = fast;
}

void readTime(enum Clock clock, Time* time) { readClock(clock, time); }

static uint64_t nanosecondsOf(Time time) {
  return (uint64_t)time.seconds * kBillion + time.nanoseconds;
}

uint64_t nanosecondsOn(enum Clock clock) {
  Time time = {0};
  readTime(clock, &time);
  return nanosecondsOf(time);
}

uint32_t sleepBriefly(void) {
  enum { kSleepMicroseconds = 100, kTickMicroseconds = 4000, kMostSpins = 1 << 18 };
  const int word = 0;
  const long result = waitOnWord(&word, 0, (Time){0, kSleepMicroseconds * 1000L});
  if (result == -kTimedOut || result == -kInterrupted) return kSleepMicroseconds;
  const uint64_t before = nanosecondsOn(kCoarseClock);
  for (int i = 0; i < kMostSpins && nanosecondsOn(kCoarseClock) == before; ++i)
    __builtin_ia32_pause();
  return kTickMicroseconds;
}

// A 32-bit build has no libgcc to divide 64-bit numbers.
static uint64_t divideByMillion(uint64_t value) {
  enum { kStep = 8, kDigit = (1 << kStep) - 1 };
  uint64_t quotient = 0;
  uint32_t rest = 0;
  for (int shift = 64 - kStep; shift >= 0; shift -= kStep) {
    rest = rest << kStep | (value >> shift & kDigit);
    quotient = quotient << kStep | rest / kMillion;
    rest %= kMillion;
  }
  return quotient;
}

uint32_t encodeTime(Time time, uint64_t began) {
  enum { kOne = 1 << MEMWALK_TIME_FRACTION_BITS, kLatest = (1 << MEMWALK_CELL_TIME_BITS) - 1 };
  uint64_t milliseconds = divideByMillion(nanosecondsOf(time) - began);
  uint32_t exponent = 0;
  for (; milliseconds >= 2 * kOne; milliseconds >>= 1) exponent += kOne;
  return least(exponent + milliseconds, kLatest);
}
