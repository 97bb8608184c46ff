#pragma once

#include "preload/system.h"

// The vDSO reads a coarse clock with no system call and no rdtsc, which a sandbox may forbid. So
// the precise one is for start-up only.
enum Clock { kRealClock = 0, kCoarseRealClock = 5, kCoarseClock = 6 };

void findClock(void);
void readTime(enum Clock clock, Time* time);
uint64_t nanosecondsOn(enum Clock clock);
// Sleeps for a moment, or spins if the program's seccomp filter forbids that. Returns about how
// many microseconds it took.
uint32_t nap(void);
// In the form that memwalkMillisecondsOf reads.
uint32_t encodeTime(Time time, uint64_t began);
