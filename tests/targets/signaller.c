// Preloaded into memwalk, it sends SIGCHLD to a process whose first thread memwalk has just
// stopped.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/ptrace.h>
#include <signal.h>
#include <unistd.h>

long ptrace(int request, pid_t pid, void* address, void* data) {
  long (*const real)(int, ...) = dlsym(RTLD_NEXT, "ptrace");
  const long result = real(request, pid, address, data);
  if (request == PTRACE_INTERRUPT && getpgid(pid) == pid) {
    usleep(5000);
    kill(pid, SIGCHLD);
    usleep(5000);
  }
  return result;
}
