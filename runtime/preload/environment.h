// The environment variables that pass settings from memwalk to this library: see layout/preload.h.
#pragma once

#include "preload/system.h"

#define PRELOAD_VARIABLE "LD_PRELOAD="

typedef struct {
  bool wipes;
  bool wantsPython;
  uint32_t sampleBytes;
  bool followsExec;
  long libraries[2];  // if `followsExec`, the descriptors of the 32-bit and 64-bit libraries
  const char* path;
} Settings;

// False if recording was not asked for.
bool readSettings(Settings* settings);

// Puts the environment back as the program was given it, so that neither it nor its children see
// that this library was preloaded.
void restoreEnvironment(void);
