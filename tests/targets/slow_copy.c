// Preloaded into memwalk, it holds up each read of a process's memory while that process is
// stopped.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

static int isStopped(pid_t pid) {
  char path[64];
  char state = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", pid);
  FILE* file = fopen(path, "r");
  const int found = fscanf(file, "%*s %*s %c", &state);
  fclose(file);
  return found == 1 && state == 't';
}

ssize_t process_vm_readv(pid_t pid, const struct iovec* local, unsigned long locals,
                         const struct iovec* remote, unsigned long remotes, unsigned long flags) {
  while (isStopped(pid)) usleep(1000);
  __typeof__(process_vm_readv)* const real = dlsym(RTLD_NEXT, "process_vm_readv");
  return real(pid, local, locals, remote, remotes, flags);
}
