#include "preload/exit_notice.h"

#include "layout/preload.h"
#include "preload/leak_check.h"
#include "preload/next.h"
#include "preload/symbols.h"

int __cxa_at_quick_exit(void (*handler)(void), void* module);  // NOLINT

enum { kUrgent = 23, kSignalSetBytes = 8 };

static bool isNoticeWanted;
static const char* isSingleThreaded;  // since glibc 2.32

void prepareExitNotice(void) {
  isNoticeWanted = isUnderLeakCheck();
  if (!isNoticeWanted) return;
  isSingleThreaded = findExport("__libc_single_threaded");
  __cxa_at_quick_exit(sendExitNotice, NULL);
}

static long changeSignals(int how, const uint64_t* signals, uint64_t* old) {
  return systemCall6(kSigprocmask, how, (long)signals, (long)old, kSignalSetBytes, 0, 0);
}

static bool hasUrgentHandler(void) {
  enum { kIgnore = 1 };
  struct {
    uintptr_t handler, flags, restorer;
    uint64_t mask;
  } action = {0};
  return isError(systemCall6(kSigaction, kUrgent, 0, (long)&action, kSignalSetBytes, 0, 0)) ||
         action.handler > kIgnore;
}

static void queueNotice(long pid, int notice) {
  enum { kQueued = -1, kInfoBytes = 128 };
  struct {
    int signal, error, code;
    struct {
      int pid, uid;
      uintptr_t value;
    } sender;
    char rest[kInfoBytes];
  } info = {kUrgent, 0, kQueued, {(int)pid, 0, notice}, {0}};
  systemCall6(kQueueToThread, pid, SYSTEM_CALL(kGettid, 0, 0, 0), kUrgent, (long)&info, 0, 0);
}

// The notice is skipped if it could run a SIGURG handler of the program. That would happen in a
// forked child that is not traced, or if we unblocked a SIGURG that the program has blocked.
COLD void sendNotice(int notice) {
  enum { kBlock, kUnblock };
  const uint64_t urgent = UINT64_C(1) << (kUrgent - 1);
  const long pid = ownPid();
  uint64_t blocked = 0;
  if (isError(changeSignals(kBlock, NULL, &blocked))) return;
  const bool isBlocked = (blocked & urgent) != 0;
  if ((isBlocked || pid != (long)getauxval(MEMWALK_AT_TEARDOWN)) && hasUrgentHandler()) return;
  if (isBlocked) changeSignals(kUnblock, &urgent, NULL);
  queueNotice(pid, notice);
  if (isBlocked) changeSignals(kBlock, &urgent, NULL);
}

COLD __attribute__((destructor)) void sendExitNotice(void) {
  if (isNoticeWanted && (isSingleThreaded == NULL || *isSingleThreaded == 0))
    sendNotice(MEMWALK_EXIT_NOTICE);
}

// These end in a tail call, as a frame of ours could have stale pointers that hide a leak.
// NOLINTBEGIN(readability-identifier-naming,clang-diagnostic-invalid-noreturn)
EXPORTED void _exit(int status) {
  if (UNLIKELY(next.exitAtOnce == NULL)) findNextCalls();
  sendExitNotice();
  next.exitAtOnce(status);
}

EXPORTED void _Exit(int status) __attribute__((alias("_exit")));
// NOLINTEND(readability-identifier-naming,clang-diagnostic-invalid-noreturn)
