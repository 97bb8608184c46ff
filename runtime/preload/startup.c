#include "preload/startup.h"

#include "preload/clock.h"
#include "preload/direct_calls.h"
#include "preload/environment.h"
#include "preload/exec_follow.h"
#include "preload/exit_notice.h"
#include "preload/extended.h"
#include "preload/modules.h"
#include "preload/next.h"
#include "preload/python.h"
#include "preload/recorder.h"
#include "preload/redirect.h"
#include "preload/sigbus_guard.h"
#include "preload/signals.h"
#include "preload/symbols.h"

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),  // NOLINT
                      void* module);

static void beginRecording(const Settings* settings) {
  const Definition allocator = findDefinition(ownModule(), "malloc");
  const bool isGlibc = allocator.module == libcModule();
  findSizeCalls(allocator.module);
  if (!isGlibc) recorder.allocator = rangeOfModuleAt(addressOf(allocator));
  recorder.own = rangeOfModuleAt(&recorder);
  recorder.libc = rangeOfModuleAt(libcModule()->dynamic);
  recorder.loader = rangeOfModuleAt(findNext("_dl_debug_state"));
  recorder.hasOwnMalloc = findDefinition(firstModule(), "malloc").module != allocator.module;
  recorder.wipes = settings->wipes;
  recorder.readsPython = settings->wantsPython && findPython();
  sampling.bytes = settings->sampleBytes;
  recorder.isPlain = !recorder.wipes && sampling.bytes == 0;
  startForkDetection();
  if (settings->path[0] != '\0') {
    hookSignalCalls();
    startGuard();
    armGuard();
  }
  openTables(settings->path, 0);
  if (settings->followsExec) prepareToFollowExec(settings);
  if (recorder.hasOwnMalloc) stopRecording(MEMWALK_STOPPED_BY_OWN_MALLOC, 0);
  if (isRecording && !isGlibc) hookExtendedCalls(allocator.module);
  if (isRecording) hookDirectAllocatorCalls();
}

// There is only one thread yet: making another allocates.
COLD void startRecorder(void) {
  findNextCalls();
  if (environ == NULL) return;  // libc has not started: a later call will decide
  recorder.isStarted = true;
  findClock();
  findLoaderCalls();
  hookDirectSandboxCalls();
  Settings settings;
  if (readSettings(&settings)) beginRecording(&settings);
  finishRedirecting();
}

__attribute__((constructor)) static void startLibrary(void) {
  shouldRecord();
  restoreEnvironment();
  prepareExitNotice();
  if (recording != NULL) __register_atfork(NULL, NULL, afterFork, NULL);
}
