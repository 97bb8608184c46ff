// Wraps prctl and syscall, through which a program and libseccomp install seccomp filters.
#include "preload/clock.h"
#include "preload/exec.h"
#include "preload/exit_notice.h"
#include "preload/next.h"
#include "preload/seccomp_filters.h"
#include "preload/sigbus_guard.h"
#include "preload/startup.h"
#include "preload/trampoline.h"

enum { kPrctl = BY_WORD_SIZE(157, 172), kSeccomp = BY_WORD_SIZE(317, 354), kSetSeccomp = 22 };
enum { kExitGroup = BY_WORD_SIZE(231, 252) };
enum Mode { kNoMode, kStrictMode, kFilterMode };  // as prctl numbers them

// struct sock_fprog
typedef struct {
  uint16_t count;
  const Instruction* instructions;
} Program;

// Programs test for seccomp by passing a bad address. If a filter forbids the call that checks a
// page, any address but null is assumed to be readable.
static bool isReadable(const void* start, size_t bytes) {
  const uintptr_t first = (uintptr_t)start & -kPage;
  for (uintptr_t page = first; page - first < (uintptr_t)start % kPage + bytes; page += kPage) {
    if (tryPage(page) == -kBadAddress) return false;
  }
  return true;
}

static bool isPlausible(const Program* program) {
  enum { kMostInstructions = 4096 };
  return isReadable(program, sizeof *program) && program->count != 0 &&
         program->count <= kMostInstructions &&
         isReadable(program->instructions, program->count * sizeof(Instruction));
}

static long passOn(long number, const long* given) {
  return next.syscall(number, given[0], given[1], given[2], given[3], given[4], 0);
}

// Waits for the system calls that were checked before the newest filter was added. The wait has a
// limit, because the call may be this thread's own, interrupted by the signal handler we are in.
static void awaitCallsUnderWay(void) {
  enum { kMostMicroseconds = 1000000 };
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  for (uint32_t waited = 0; waited < kMostMicroseconds && hasCallsUnderWay();)
    waited += sleepBriefly();
}

static COLD long install(enum Mode mode, long number, const long* arguments) {
  enum { kSynchronizes = 1, kMakesListener = 8 };
  const Program* const given = pointerTo(arguments[2]);
  if (mode != kStrictMode && (mode != kFilterMode || !isPlausible(given)))
    return passOn(number, arguments);
  const Program program = mode == kFilterMode ? *given : (Program){0};
  if (!canGuardUnder(program.instructions, program.count)) {
    armGuard();
    stopRecording(MEMWALK_STOPPED_BY_SECCOMP, 0);
    endGuard();
  }
  Filter* const filter = addFilter(program.instructions, program.count);
  const long flags = number == kSeccomp ? arguments[1] : 0;
  if ((flags & kSynchronizes) != 0) awaitCallsUnderWay();
  const long result = passOn(number, arguments);
  // A positive result is the listener, or else a thread that could not be synchronized.
  if (result < 0 || (result > 0 && (flags & kMakesListener) == 0)) removeFilter(filter);
  return result;
}

static COLD long setRawAction(int signal, long action, Handler* old, long maskBytes) {
  const Handler before = handlerOf(signal);
  const long result = next.syscall(kSigaction, signal, action, (long)old, maskBytes, 0, 0);
  if (result != 0) return result;
  if (old != NULL && isOurHandler(*old)) *old = before;
  if (action != 0 && signal == kBusError) adoptAction(signal);
  return result;
}

static COLD long interceptCall(long number, long a, long b, long c, long d, long e) {
  const long arguments[] = {a, b, c, d, e};
  number = (int)number;  // the upper bits of a variadic int are undefined
  shouldRecord();
  if (number == kExecve || number == kExecveat) return execByNumber(number, arguments);
  if (number == kSigaction) return setRawAction(a, b, pointerTo(c), d);
  if (number == kSigprocmask) prepareForMaskChange();
  if (number == kPrctl && (int)a == kSetSeccomp) return install((int)b, number, arguments);
  // seccomp() numbers its modes from 0, and refuses strict mode with any argument.
  if (number == kSeccomp && ((int)a != 0 || ((int)b == 0 && c == 0)))
    return install((int)a + 1, number, arguments);
  return passOn(number, arguments);
}

static COLD int setSeccomp(int option, long mode, long program, long c, long d) {
  return interceptCall(kPrctl, option, mode, program, c, d);
}

enum Entry { kBySyscall, kByPrctl };

// Calls that we do not intercept leave no frame, because `memwalk why` takes a frame of this
// library on the stack to mean that the thread is in malloc.
__attribute__((used)) void* chooseSandboxCall(enum Entry entry, long first) {
  if (UNLIKELY(next.syscall == NULL)) findNextCalls();
  if (entry == kByPrctl) return (int)first == kSetSeccomp ? (void*)setSeccomp : (void*)next.prctl;
  switch ((int)first) {
    case kSeccomp:
    case kPrctl:
    case kExecve:
    case kExecveat:
    case kSigaction:
    case kSigprocmask: return interceptCall;
    case kExitGroup: sendExitNotice(); return next.syscall;
    default: return next.syscall;
  }
}

EXPORTED TRAMPOLINE(syscall, chooseSandboxCall, kBySyscall);
EXPORTED TRAMPOLINE(prctl, chooseSandboxCall, kByPrctl);
