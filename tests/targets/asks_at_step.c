// Preloaded into memwalk. Before its ASK_AT'th ptrace request or write to the target's memory, it
// sends a line to the file ASK, and gives the reader ASK_DELAY microseconds.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void step(void) {
  static long steps;
  if (++steps != strtol(getenv("ASK_AT"), NULL, 10)) return;
  if (write(open(getenv("ASK"), O_WRONLY), "\n", 1) != 1) abort();
  close(creat("asked", 0600));
  usleep((useconds_t)strtol(getenv("ASK_DELAY"), NULL, 10));
}

long ptrace(int request, pid_t pid, void* address, void* data) {
  long (*const real)(int, ...) = dlsym(RTLD_NEXT, "ptrace");
  step();
  return real(request, pid, address, data);
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  ssize_t (*const real)(int, const void*, size_t, off_t) = dlsym(RTLD_NEXT, "pwrite");
  step();
  return real(file, bytes, size, offset);
}
