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
  isSingleThreaded = addressOf(findDefinition(firstModule(), "__libc_single_threaded"));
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

static void queueNotice(long pid) {
  enum { kQueued = -1, kInfoBytes = 128 };
  struct {
    int signal, error, code;
    struct {
      int pid, uid;
      uintptr_t value;
    } sender;
    char rest[kInfoBytes];
  } info = {kUrgent, 0, kQueued, {(int)pid, 0, MEMWALK_EXIT_NOTICE}, {0}};
  systemCall6(kQueueToThread, pid, SYSTEM_CALL(kGettid, 0, 0, 0), kUrgent, (long)&info, 0, 0);
}

// A handler of the program's must see neither the notice, as it would in a forked child that nobody
// traces, nor a signal that the program holds back.
COLD __attribute__((destructor)) void sendExitNotice(void) {
  enum { kBlock, kUnblock };
  if (!isNoticeWanted || (isSingleThreaded != NULL && *isSingleThreaded != 0)) return;
  const uint64_t urgent = UINT64_C(1) << (kUrgent - 1);
  const long pid = ownPid();
  uint64_t blocked = 0;
  if (isError(changeSignals(kBlock, NULL, &blocked))) return;
  const bool isBlocked = (blocked & urgent) != 0;
  if ((isBlocked || pid != (long)getauxval(MEMWALK_AT_TEARDOWN)) && hasUrgentHandler()) return;
  if (isBlocked) changeSignals(kUnblock, &urgent, NULL);
  queueNotice(pid);
  if (isBlocked) changeSignals(kBlock, &urgent, NULL);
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
