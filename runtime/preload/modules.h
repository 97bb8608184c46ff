// The modules that stacks have passed through.
#pragma once

#include "preload/elf.h"
#include "preload/store.h"

typedef struct Module {
  struct Module* next;
  struct MemwalkRecordedModule* record;
  const char* loaderName;  // the loader's own string, or null once it is unloaded
  const uint8_t* unwindIndex;
  uint32_t number;
} Module;

extern uint32_t unloadCount;

void findLoaderCalls(void);
void forgetModules(void);

// Call these without the store's lock, because on an old glibc they take the loader's lock.
bool findImage(uintptr_t address, Image* image);
Range rangeOfModuleAt(const void* address);

// The caller of these two holds the store's lock. A module that is loaded again at the same address
// keeps its record.
Module* noteModule(const Image* image);
Module* noteUnloading(const void* loaderName);

bool isNameOfModule(const void* block);
