// Sends the calls of a module's functions elsewhere, without exporting their names.
#pragma once

#include "preload/elf.h"

typedef struct {
  const char* name;
  void* wrapper;
  void* original;  // set if the module defines the name
} Redirection;

// Changes the module's symbol, for dlsym and for the bindings still to come.
void redirectSymbol(const Link* module, Redirection* redirection);
// Then this changes the bindings that have been made already.
void redirectBindings(const Link* module, const Redirection* list, size_t count);
// Protects again the pages that those have changed.
void finishRedirecting(void);
