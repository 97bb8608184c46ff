#include "preload/signals.h"

#include "preload/redirect.h"
#include "preload/sigbus_guard.h"
#include "preload/symbols.h"
#include "preload/trampoline.h"

// clang-format off
#define ACTION_CALLS(X) X(sigaction) X(__sigaction)
#define HANDLER_CALLS(X) \
  X(signal) X(bsd_signal) X(ssignal) X(sysv_signal) X(__sysv_signal) X(sigset) X(sigignore)
#define MASK_CALLS(X) X(sigprocmask) X(pthread_sigmask)
// Each of these is passed on unchanged, after the function beside it has prepared the guard.
#define OTHER_CALLS(X) \
  X(sigblock, prepareForMaskChange) X(sigsetmask, prepareForMaskChange) X(sighold, prepareForMaskChange) \
  X(sigrelse, prepareForMaskChange) X(setcontext, prepareForMaskChange) X(swapcontext, prepareForMaskChange) \
  X(siglongjmp, prepareForMaskChange) X(longjmp, prepareForMaskChange) X(__longjmp_chk, prepareForMaskChange) \
  X(siggetmask, reblockSigbus) X(getcontext, reblockSigbus) X(__sigsetjmp, reblockSigbus) \
  X(pthread_create, prepareForNewThread) X(thrd_create, prepareForNewThread) X(clone, reblockSigbus) \
  X(vfork, prepareForNewProgram) X(system, prepareForNewProgram) X(popen, prepareForNewProgram) \
  X(posix_spawn, prepareForNewProgram) X(posix_spawnp, prepareForNewProgram)
#define SIGNAL_CALLS(X) OTHER_CALLS(X) ACTION_CALLS(X) HANDLER_CALLS(X) MASK_CALLS(X)
// clang-format on

#define AS_INDEX(name, ...) kHook_##name,
enum { SIGNAL_CALLS(AS_INDEX) kHookCount };

static Redirection hooks[kHookCount];

static Handler setHandler(size_t hook, int signal, Handler handler) {
  const Handler before = handlerOf(signal);
  if (signal == kBusError) prepareForMaskChange();  // sigset also changes the mask
  const Handler old = ((Handler(*)(int, Handler))hooks[hook].original)(signal, handler);
  if (signal == kBusError) adoptAction(signal);
  return isOurHandler(old) ? before : old;
}

static int setMask(size_t hook, int how, const uintptr_t* mask, uintptr_t* old) {
  reblockSigbus();
  if (mask != NULL && hasBusError(mask)) markMaskStale();
  return ((int (*)(int, const uintptr_t*, uintptr_t*))hooks[hook].original)(how, mask, old);
}

// Returns the function that the call is to go on to.
#define AS_PREPARATION(name, preparation) preparation,
__attribute__((used)) void* prepareSignalCall(size_t hook) {
  static void (*const kPreparations[])(void) = {OTHER_CALLS(AS_PREPARATION)};
  kPreparations[hook]();
  return hooks[hook].original;
}

#define AS_OTHER_WRAPPER(name, ...) static TRAMPOLINE(wrap_##name, prepareSignalCall, kHook_##name);
OTHER_CALLS(AS_OTHER_WRAPPER)

#define AS_HANDLER_WRAPPER(name)                            \
  static Handler wrap_##name(int number, Handler handler) { \
    return setHandler(kHook_##name, number, handler);       \
  }
HANDLER_CALLS(AS_HANDLER_WRAPPER)

#define AS_MASK_WRAPPER(name)                                              \
  static int wrap_##name(int how, const uintptr_t* mask, uintptr_t* old) { \
    return setMask(kHook_##name, how, mask, old);                          \
  }
MASK_CALLS(AS_MASK_WRAPPER)

#define AS_HOOK(name, ...) {#name, wrap_##name, NULL},
#define AS_ACTION_HOOK(name) {#name, exchangeAction, NULL},
static Redirection hooks[kHookCount] = {OTHER_CALLS(AS_HOOK) ACTION_CALLS(AS_ACTION_HOOK)
                                            HANDLER_CALLS(AS_HOOK) MASK_CALLS(AS_HOOK)};

// Before glibc 2.34, libpthread has some of them, and takes the place of libc for others.
void hookSignalCalls(void) {
  const LinkMap* const libc = libcModule();
  const LinkMap* const threads = findDefinition(ownModule(), "__pthread_register_cancel").module;
  for (Redirection* hook = hooks; hook < hooks + kHookCount; ++hook) {
    if (threads != NULL) redirectSymbol(threads, hook);
    if (hook->original == NULL) redirectSymbol(libc, hook);
  }
  if (threads != NULL && threads != libc) redirectBindings(threads, hooks, kHookCount);
  redirectBindings(libc, hooks, kHookCount);
}
