// The return addresses that have been seen, each with its number and unwinding rule.
#pragma once

#include "preload/cfi.h"

typedef struct {
  uintptr_t key;
  Rule rule;
  uint32_t number;
  uint32_t module;
} Site;

// Finds or adds the site. Returns null if the recording has stopped.
const Site* findSite(uintptr_t address, bool isInterrupted);

// The loader frees a module's name when it unloads the module. Watching for that also catches the
// modules that libc unloads internally, without dlclose.
void noteFreeByLoader(const void* block);

void forgetSites(void);
