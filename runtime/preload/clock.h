#pragma once

#include "preload/system.h"

// The vDSO reads a coarse clock without a system call or rdtsc, either of which a sandbox may
// forbid. So the precise clock is used only at start-up.
enum Clock { kRealClock = 0, kCoarseRealClock = 5, kCoarseClock = 6 };

void findClock(void);
void readTime(enum Clock clock, Time* time);
uint64_t nanosecondsOn(enum Clock clock);
// Sleeps for a moment, or spins if the program's seccomp filter forbids that. Returns about how
// many microseconds it took.
uint32_t sleepBriefly(void);
// Encodes the time since `began`, in the form that memwalkMillisecondsOf decodes.
uint32_t encodeTime(Time time, uint64_t began);
