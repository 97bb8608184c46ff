// Decides whether the teardown hooks are to run at this exit.
#undef _GNU_SOURCE
#define _GNU_SOURCE
#include "teardown_exit.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#include "layout/teardown.h"

__attribute__((weak)) void __lsan_do_leak_check(void);
__attribute__((weak)) void heaptrack_stop(void);

// Of Valgrind's tools, only Memcheck answers this request.
static bool isUnderMemcheck(void) {
  const char byte = 0;
  char validity = 0;
  return VALGRIND_GET_VBITS(&byte, &validity, 1) == 1;
}

static bool isUnderMemwalk(void) {
  const unsigned long command = getauxval(MEMWALK_AT_TEARDOWN);
  return command != 0 && command == (unsigned long)getpid();
}

static bool isWanted(void) {
  const char* setting = secure_getenv("MEMWALK_TEARDOWN");
  if (setting && strcmp(setting, "0") == 0) return false;
  if (setting && strcmp(setting, "1") == 0) return true;
  // memwalk has LeakSanitizer's functions too.
  const bool hasLsan = __lsan_do_leak_check && getauxval(MEMWALK_AT_TEARDOWN) == 0;
  return hasLsan || heaptrack_stop || isUnderMemwalk() || isUnderMemcheck();
}

static void stopForMemwalk(enum MemwalkTeardownNotice notice) {
  sigset_t signals;
  // If the program has a blocked SIGURG pending, we must not deliver it. memwalk then gets no
  // notice.
  if (sigpending(&signals) != 0 || sigismember(&signals, SIGURG)) return;
  sigset_t before;
  sigemptyset(&signals);
  sigaddset(&signals, SIGURG);
  sigprocmask(SIG_UNBLOCK, &signals, &before);

  siginfo_t signal = {.si_signo = SIGURG, .si_code = SI_QUEUE};
  signal.si_pid = getpid();
  signal.si_value.sival_int = notice;
  syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), SIGURG, &signal);
  sigprocmask(SIG_SETMASK, &before, NULL);
}

void memwalk_teardown_if_wanted(void (*teardown)(void)) {
  if (!isWanted()) return;
  const bool measured = isUnderMemwalk();
  if (measured) stopForMemwalk(MEMWALK_TEARDOWN_BEGINS);
  teardown();
  if (measured) stopForMemwalk(MEMWALK_TEARDOWN_ENDS);
}
