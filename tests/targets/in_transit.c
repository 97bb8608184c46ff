// Never leaks, and stops itself at the worst moments inside realloc, memalign and free.
//
//   in_transit grow|shrink|map|unmap [aligned] [leak]
//
// A child makes the call. This process traces it, leaves it stopped just after the system call that
// the first word names, and prints its pid.
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "target.h"

enum { kBytes = 40 << 20, kLostBytes = 36 << 20 };

static void* volatile slot;

NOINLINE static void* makeBlock(int isAligned) {
  void** const block = isAligned ? memalign(4096, kBytes) : malloc(kBytes);
  block[0] = malloc(100);
  return block;
}

NOINLINE static void lose(void) { escape(malloc(kLostBytes)); }

static void runChild(int argc, char** argv) {
  prctl(0x59616d61, -1L);  // PR_SET_PTRACER_ANY
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (hasWord(argc, argv, "leak")) lose();
  slot = makeBlock(hasWord(argc, argv, "aligned"));
  if (hasWord(argc, argv, "unmap")) free(*(void**)slot);
  scrub();
  REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
  raise(SIGSTOP);
  if (hasWord(argc, argv, "grow")) slot = realloc(slot, (size_t)4 * kBytes);
  if (hasWord(argc, argv, "shrink")) slot = realloc(slot, kBytes - (4 << 20));
  if (hasWord(argc, argv, "map")) escape(makeBlock(hasWord(argc, argv, "aligned")));
  if (hasWord(argc, argv, "unmap")) free(slot);
  abort();
}

int main(int argc, char** argv) {
  const pid_t child = fork();
  if (child == 0) runChild(argc, argv);
  const unsigned long wanted = hasWord(argc, argv, "map")     ? SYS_mmap
                               : hasWord(argc, argv, "unmap") ? SYS_munmap
                                                              : SYS_mremap;
  int status = 0;
  struct user_regs_struct registers = {0};
  REQUIRE(waitpid(child, &status, 0) == child);
  for (int stops = 0; stops < 2; stops += registers.orig_rax == wanted) {
    REQUIRE(ptrace(PTRACE_SYSCALL, child, 0, 0) == 0 && waitpid(child, &status, 0) == child);
    REQUIRE(ptrace(PTRACE_GETREGS, child, 0, &registers) == 0);
  }
  REQUIRE(kill(child, SIGSTOP) == 0 && ptrace(PTRACE_DETACH, child, 0, 0) == 0);
  REQUIRE(waitpid(child, &status, WUNTRACED) == child);
  printf("{\"pid\": %d}\n", child);
  awaitLine();
  return 0;
}
