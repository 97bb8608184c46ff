// Sends the calls of a module's functions elsewhere, without exporting their names.
#pragma once

#include "preload/elf.h"

typedef struct {
  const char* name;
  void* wrapper;
  void* original;  // set if the module defines the name
} Redirection;

// Changes the module's symbol, for dlsym and for the bindings still to come.
void redirectSymbol(const LinkMap* module, Redirection* redirection);
// Call this next. It changes the bindings that the loader has already made.
void redirectBindings(const LinkMap* module, const Redirection* list, size_t count);
// Call this last. It restores the protection of the pages that were changed.
void finishRedirecting(void);
