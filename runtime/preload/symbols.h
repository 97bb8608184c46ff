// Looks symbols up as dlsym does, but with no lock, no allocation and no effect on dlerror.
// For start-up only, before any thread can change the list of modules.
#pragma once

#include "preload/elf.h"

typedef struct {
  const Link* module;  // null if there is no such symbol
  ElfSymbol* symbol;
} Definition;

const Link* firstModule(void);
const Link* ownModule(void);

// A module may define a name in several versions. These give null if there is no such symbol.
ElfSymbol* findVersion(const Link* module, const char* name, size_t number);
// The default version.
ElfSymbol* findSymbol(const Link* module, const char* name);

// The first in `from` or a later module, other than this library.
Definition findDefinition(const Link* from, const char* name);
void* addressOf(Definition definition);

uintptr_t dynamicValue(const Link* module, uintptr_t tag);
void* dynamicTable(const Link* module, uintptr_t tag);

static inline const Link* libcModule(void) {
  return findDefinition(ownModule(), "gnu_get_libc_version").module;
}

static inline void* findNext(const char* name) {
  return addressOf(findDefinition(ownModule(), name));
}
