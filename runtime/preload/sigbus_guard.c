#include "preload/sigbus_guard.h"

#include "preload/next.h"
#include "preload/store.h"

enum { kSignals = 65, kBlock = 0, kUnblock = 1 };
static const uint64_t kBusBit = 1 << (kBusError - 1);
static const uint32_t kWantsInfo = 4, kRestarts = 0x10000000, kResets = 0x80000000;
#define DEFAULT_ACTION ((Handler)NULL)
#define IGNORE_ACTION ((Handler)pointerTo(1))

// The beginnings of siginfo_t and of the kernel's ucontext.
typedef struct {
  int signal, error, code;
  uintptr_t address;
} SignalInfo;
typedef struct {
  char registers[BY_WORD_SIZE(296, 108)];
  uintptr_t mask;
} Context;

static struct {
  long pid;          // a child of vfork shares this memory, but has its own actions and mask
  uint32_t epoch;    // 0 if there is no guard. When it changes, every thread arms again.
  bool isSuspended;  // the kernel has the program's own action for SIGBUS
  Handler handlers[kSignals];  // the program's handlers, where the kernel has ours instead
  uint32_t busFlags;           // the program's flags for SIGBUS
} guard;

static THREAD_LOCAL uint32_t armedEpoch;
// The thread's mask before SIGBUS was unblocked. The kernel writes it before it delivers a signal.
static THREAD_LOCAL volatile uint64_t programsMask;
static THREAD_LOCAL bool isCopyingMask;

static void changeMask(int how, volatile uint64_t* old) {
  systemCall6(kSigprocmask, how, (long)&kBusBit, (long)old, sizeof kBusBit, 0, 0);
}

static bool isUnblockedByGuard(void) { return (programsMask & kBusBit) != 0; }
static bool isGuarding(void) { return LOAD(guard.epoch) != 0 && guard.pid == ownPid(); }

void markMaskStale(void) { armedEpoch = 0; }

void reblockSigbus(void) {
  if (!isUnblockedByGuard()) return;
  armedEpoch = 0;
  changeMask(kBlock, NULL);
  programsMask = 0;
}

void prepareForMaskChange(void) {
  reblockSigbus();
  markMaskStale();
}

void prepareForNewThread(void) {
  reblockSigbus();
  isCopyingMask = true;
}

INLINE bool isMaskBeingCopied(void) { return isCopyingMask; }

COLD void leaveWhileCopying(bool isProgramsOwnCall) {
  isCopyingMask = !isProgramsOwnCall && isUnblockedByGuard();
  if (isCopyingMask) reblockSigbus();
}

// The kernel blocks SIGBUS while this handler runs, and puts the mask back afterwards.
static void callHandler(int signal, void* info, void* context, Handler handler) {
  const uint64_t mask = programsMask;
  programsMask = 0;
  armedEpoch = 0;
  handler(signal, info, context);
  programsMask = mask;
  armedEpoch = 0;
}

static void onOtherSignal(int signal, void* info, void* context) {
  callHandler(signal, info, context, LOAD(guard.handlers[signal]));
}

static bool replaceLostPages(uintptr_t address) {
  const Range lost = restOfFileSegment(address);
  if (lost.bytes == 0 || isError(systemCall6(kMmap, lost.start, lost.bytes, kReadable | kWritable,
                                             kMapPrivate | kMapAnonymous | kMapFixed, -1, 0))) {
    return false;
  }
  changeMask(kUnblock, NULL);  // stopRecording writes the header, which may fault too
  stopRecording(MEMWALK_STOPPED_BY_TRUNCATION, 0);
  return true;
}

static void sendToThisThread(const SignalInfo* info) {
  systemCall6(kQueueToThread, ownPid(), SYSTEM_CALL(kGettid, 0, 0, 0), kBusError, (long)info, 0, 0);
}

// The program has SIGBUS blocked in this thread, so this signal should have stayed pending or gone
// to another thread. We send it again. From now on this thread cannot be guarded.
static void leavePending(const SignalInfo* info, Context* context) {
  enum { kSentToThread = -6 };
  context->mask |= kBusBit;
  programsMask = 0;
  changeMask(kUnblock, NULL);
  stopRecording(MEMWALK_STOPPED_BY_SIGNAL, 0);
  changeMask(kBlock, NULL);
  if (info->code == kSentToThread) return sendToThisThread(info);
  SYSTEM_CALL(kKill, ownPid(), kBusError, 0);
}

static void onBusError(int signal, void* details, void* context) {
  enum { kLastFaultCode = 4, kFromKernel = 0x80 };
  const SignalInfo* const info = details;
  const bool isFault =
      info->code > 0 && (info->code <= kLastFaultCode || info->code == kFromKernel);
  if (isFault && replaceLostPages(info->address)) return;
  if (!isFault && isUnblockedByGuard()) return leavePending(info, context);
  const Handler handler = LOAD(guard.handlers[kBusError]);
  if (!isFault && handler == IGNORE_ACTION) return;
  if (handler == DEFAULT_ACTION || handler == IGNORE_ACTION || isUnblockedByGuard()) {
    // The signal is delivered as this handler returns, so a core dump has the registers and the
    // address of the original fault.
    next.sigaction(kBusError, &(Action){0}, NULL);
    return sendToThisThread(info);
  }
  if ((guard.busFlags & kResets) != 0) PUBLISH(guard.handlers[kBusError], DEFAULT_ACTION);
  callHandler(signal, details, context, handler);
}

Handler handlerOf(int signal) {
  return signal > 0 && signal < kSignals ? LOAD(guard.handlers[signal]) : NULL;
}

bool isOurHandler(Handler handler) { return handler == onBusError || handler == onOtherSignal; }

// Turns the program's action into the one that the kernel is to have.
static void wrapAction(int signal, Action* action) {
  const bool isCaught = action->handler != DEFAULT_ACTION && action->handler != IGNORE_ACTION;
  const bool isBus = signal == kBusError;
  const bool blocksBus = isCaught && hasBusError(action->mask) && signal > 0 && signal < kSignals;
  if (!(isBus || blocksBus) || isOurHandler(action->handler) || !isGuarding()) return;
  PUBLISH(guard.handlers[signal], action->handler);
  action->handler = isBus ? onBusError : onOtherSignal;
  if (!isBus) return;
  guard.busFlags = action->flags;
  action->flags = (action->flags & ~kResets) | kWantsInfo | (isCaught ? 0 : kRestarts);
}

static void unwrapAction(Action* action, Handler handler, uint32_t busFlags) {
  const uint32_t changed = kResets | kWantsInfo | kRestarts;
  if (action->handler == onBusError)
    action->flags = (action->flags & ~changed) | (busFlags & changed);
  if (isOurHandler(action->handler)) action->handler = handler;
}

int exchangeAction(int signal, const Action* action, Action* old) {
  const Handler handler = handlerOf(signal);
  const uint32_t busFlags = guard.busFlags;
  Action wrapped = action != NULL ? *action : (Action){0};
  if (action != NULL) wrapAction(signal, &wrapped);
  const int result = next.sigaction(signal, action != NULL ? &wrapped : NULL, old);
  if (result == 0 && old != NULL) unwrapAction(old, handler, busFlags);
  return result;
}

void adoptAction(int signal) {
  Action action = {0};
  if (isGuarding() && next.sigaction(signal, NULL, &action) == 0)
    exchangeAction(signal, &action, NULL);
}

static void restoreProgramsAction(void) {
  Action action = {0};
  if (exchangeAction(kBusError, NULL, &action) == 0) next.sigaction(kBusError, &action, NULL);
}

void prepareForNewProgram(void) {
  prepareForNewThread();
  markMaskStale();
  if (handlerOf(kBusError) != IGNORE_ACTION || !isGuarding()) return;
  restoreProgramsAction();
  PUBLISH(guard.isSuspended, true);
  ADD(guard.epoch, 1);
}

static COLD void armThread(void) {
  const uint32_t epoch = LOAD(guard.epoch);
  if (epoch != 0 && !isGuarding()) return;
  if (epoch != 0) {
    if (LOAD(guard.isSuspended)) adoptAction(kBusError);
    PUBLISH(guard.isSuspended, false);
    changeMask(kUnblock, isUnblockedByGuard() ? NULL : &programsMask);
  }
  armedEpoch = epoch;
}

INLINE void armGuard(void) {
  if (UNLIKELY(armedEpoch != LOAD(guard.epoch))) armThread();
}

void startGuard(void) {
  guard.pid = ownPid();
  guard.epoch = 1;
  adoptAction(kBusError);
}

void endGuard(void) {
  if (LOAD(guard.epoch) == 0) return;
  prepareForMaskChange();
  PUBLISH(guard.epoch, 0);
  restoreProgramsAction();
}

bool canGuardUnder(const Instruction* filter, size_t count) {
  static const long kNeeded[] = {kSigaction, kSigprocmask, kSigreturn,    kGetpid,
                                 kGettid,    kKill,        kQueueToThread};
  const long mapping[] = {
      kPage, kPage, kReadable | kWritable, kMapPrivate | kMapAnonymous | kMapFixed, -1, 0};
  if (!isGuarding()) return true;
  for (size_t i = 0; i < COUNT(kNeeded); ++i) {
    if (!filterAllows(filter, count, kNeeded[i], NULL)) return false;
  }
  return filterAllows(filter, count, kMmap, mapping);
}
