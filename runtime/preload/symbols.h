// Looks symbols up as dlsym does, but with no lock, no allocation and no effect on dlerror.
// For start-up only, before any thread can change the list of modules.
#pragma once

#include "preload/elf.h"

typedef struct {
  const LinkMap* module;  // null if there is no such symbol
  ElfSymbol* symbol;
} Definition;

const LinkMap* firstModule(void);
const LinkMap* ownModule(void);

// A module may define a name in several versions. These give null if there is no such symbol.
ElfSymbol* findVersion(const LinkMap* module, const char* name, size_t number);
// The default version.
ElfSymbol* findSymbol(const LinkMap* module, const char* name);

// The first definition in `from` or a later module, other than this library.
Definition findDefinition(const LinkMap* from, const char* name);
void* addressOf(Definition definition);

uintptr_t dynamicValue(const LinkMap* module, uintptr_t tag);
void* dynamicTable(const LinkMap* module, uintptr_t tag);

static inline const LinkMap* libcModule(void) {
  return findDefinition(ownModule(), "gnu_get_libc_version").module;
}

static inline void* findExport(const char* name) {
  return addressOf(findDefinition(firstModule(), name));
}

static inline void* findNext(const char* name) {
  return addressOf(findDefinition(ownModule(), name));
}
