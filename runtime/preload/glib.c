// Before 2.76, GLib's slice allocator hides leaks. GLib turns it off under Valgrind unless G_SLICE
// is set, and this does the same under a leak check. The environment itself stays as it is, so the
// program's children inherit nothing.
#include "preload/leak_check.h"
#include "preload/next.h"

// GLib's constructor calls this before our own constructor has run.
EXPORTED char* getenv(const char* name) {
  static char alwaysMalloc[] = "always-malloc";
  if (UNLIKELY(next.getenv == NULL)) findNextCalls();
  char* const value = next.getenv(name);
  const bool isAsked = value == NULL && __builtin_strcmp(name, "G_SLICE") == 0;
  return isAsked && isUnderLeakCheck() ? alwaysMalloc : value;
}
