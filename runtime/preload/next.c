#include "preload/next.h"

#include "preload/symbols.h"

struct NextCalls next;

void findNextCalls(void) {
  if (next.malloc != NULL) return;
  next.malloc = findNext("malloc");
  next.free = findNext("free");
  next.calloc = findNext("calloc");
  next.realloc = findNext("realloc");
  next.memalign = findNext("memalign");
  next.alignedAlloc = findNext("aligned_alloc");
  next.posixMemalign = findNext("posix_memalign");
  next.valloc = findNext("valloc");
  next.pvalloc = findNext("pvalloc");
  next.mmap = findNext("mmap");
  next.mmap64 = findNext("mmap64");
  next.mremap = findNext("mremap");
  next.munmap = findNext("munmap");
  next.execv = findNext("execv");
  next.execve = findNext("execve");
  next.execvp = findNext("execvp");
  next.execvpe = findNext("execvpe");
  next.fexecve = findNext("fexecve");
  next.sigaction = addressOf(findDefinition(libcModule(), "sigaction"));
  next.prctl = findNext("prctl");
  next.getenv = findNext("getenv");
  next.exitAtOnce = findNext("_exit");
  next.syscall = findNext("syscall");
}
