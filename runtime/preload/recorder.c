#include "preload/recorder.h"

#include "preload/direct_calls.h"
#include "preload/environment.h"
#include "preload/exec.h"
#include "preload/exit_notice.h"
#include "preload/extended.h"
#include "preload/filters.h"
#include "preload/guard.h"
#include "preload/mappings.h"
#include "preload/modules.h"
#include "preload/next.h"
#include "preload/redirect.h"
#include "preload/sandbox.h"
#include "preload/signals.h"
#include "preload/sites.h"
#include "preload/stacks.h"
#include "preload/symbols.h"

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),  // NOLINT
                      void* module);

struct Recorder recorder;

// Set while the thread is in the recorder, which a signal handler must then keep out of.
static THREAD_LOCAL volatile bool isBusy;

// The kernel zeroes this page in a child, even one whose fork ran no handlers.
static volatile struct { bool isThisProcess; } __attribute__((aligned(kPage))) forkMark;

static void openTables(const char* path, uint32_t flags) {
  const size_t glibcSpacing = 4 * kWord;
  openStore(path, flags | (recorder.wipes ? MEMWALK_RECORDING_WIPES : 0));
  if (isRecording) startBlocks(recorder.allocator.bytes == 0 ? glibcSpacing : 0);
  if (isRecording && recorder.wipes) startWiping();
}

// The tables are whole at every instant, so a fork needs no lock beforehand.
static COLD void continueInChild(void) {
  forkMark.isThisProcess = true;
  recorder.pid = ownPid();
  forgetCallsUnderWay();
  if (!isBusy) endGuard();
  if (recording == NULL) return;
  distrustThreadIds();
  if (isBusy) {  // a signal handler forked, and the interrupted call still needs the tables
    isRecording = isRecording && !isStoreInFile();
  } else if (isStoreInFile() || !areMappingsWhole()) {
    dropStore();
    forgetModules();
    forgetSites();
    forgetStacks();
    forgetThreads();
    forgetMemos();
    forgetTallies();
    forgetMappings();
    openTables("", MEMWALK_RECORDING_FORKED);
    if (recorder.hasOwnMalloc) stopRecording(MEMWALK_STOPPED_BY_OWN_MALLOC, 0);
  } else {
    adoptStoreAfterFork();
  }
}

static void afterFork(void) {
  if (!forkMark.isThisProcess || isError(recorder.pid) || recorder.pid != ownPid())
    continueInChild();
}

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
  forkMark.isThisProcess = true;
  SYSTEM_CALL(kMadvise, &forkMark, kPage, kWipeOnFork);
  recorder.pid = ownPid();
  if (settings->path[0] != '\0') {
    hookSignalCalls();
    startGuard();
    armGuard();
  }
  openTables(settings->path, 0);
  if (settings->followsExec) prepareToFollowExec(settings);
  if (recorder.hasOwnMalloc) stopRecording(MEMWALK_STOPPED_BY_OWN_MALLOC, 0);
  if (isRecording && !isGlibc) hookExtendedCalls(allocator.module);
  if (isRecording) hookDirectCalls();
}

// There is only one thread yet: making another allocates.
COLD void startRecorder(void) {
  findNextCalls();
  if (environ == NULL) return;  // libc has not started: a later call will decide
  recorder.isStarted = true;
  findClock();
  findLoaderCalls();
  hookSandboxCalls();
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

// Null if this call cannot be recorded. Otherwise `leave` must follow.
static INLINE Thread* enter(void) {
  if (UNLIKELY(!forkMark.isThisProcess)) continueInChild();
  if (UNLIKELY(!isRecording)) return NULL;
  armGuard();
  if (UNLIKELY(!isHeaderIntact())) {
    stopRecording(MEMWALK_STOPPED_BY_TRUNCATION, 0);
    return NULL;
  }
  if (UNLIKELY(isBusy)) return NULL;
  isBusy = true;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  Thread* const thread = thisThread();
  if (UNLIKELY(thread == NULL)) isBusy = false;
  return thread;
}

// `caller` is that of malloc or the like, and null for any other call.
static INLINE void leave(const Caller* caller) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  isBusy = false;
  if (UNLIKELY(isMaskBeingCopied())) {
    leaveWhileCopying(caller != NULL && !holds(recorder.libc, caller->returnAddress) &&
                      !holds(recorder.loader, caller->returnAddress));
  }
}

// The allocator is serving a call that will itself be recorded, or its own needs.
static INLINE bool isNested(const Caller* caller) {
  return holds(recorder.allocator, caller->returnAddress) ||
         holds(recorder.own, caller->returnAddress);
}

static COLD void noteSkipped(void) {
  if (isRecording) ADD(recording->skipped, 1);
}

static COLD void noteFailure(size_t bytes, uint32_t stack, uint32_t time) {
  if (bytes == 0 || !lockStore()) return;
  recording->failures[recording->failureCount % MEMWALK_RECORDED_FAILURES] =
      (struct MemwalkRecordedFailure){bytes == SIZE_MAX ? UINT64_MAX : bytes, stack, time};
  PUBLISH(recording->failureCount, recording->failureCount + 1);
  unlockStore();
}

// Keeps an address out of the registers that deeper calls save on the stack.
static INLINE uintptr_t invert(uintptr_t address) {
  address = ~address;
  __asm__ volatile("" : "+r"(address) : : "memory");
  return address;
}

static INLINE void tallyFreed(Thread* thread, BlockRecord record) {
  if (record.stack != 0) tally(&thread->tallier, record.stack, record.bytes, kFreed);
}

static INLINE void addRecord(Thread* thread, uintptr_t block, BlockRecord record,
                             enum Change change) {
  BlockRecord displaced = {0};
  const bool isPut = putRecord(block, record, &displaced);
  tallyFreed(thread, displaced);
  if (isPut) {
    tally(&thread->tallier, record.stack, record.bytes, change);
  } else {
    noteSkipped();
  }
}

void noteBlock(void* block, size_t bytes, int call, const Caller* caller) {
  if (UNLIKELY(isNested(caller))) return;
  const uintptr_t hidden = invert((uintptr_t)block);
  Thread* const thread = enter();
  if (UNLIKELY(thread == NULL)) return noteSkipped();
  const BlockRecord record = {captureStack(thread, caller, call), timeNow(thread), bytes};
  if (UNLIKELY(hidden == UINTPTR_MAX)) {
    noteFailure(bytes, record.stack, record.time);
  } else if (record.stack != 0) {
    if (recorder.wipes) noteHeapAddresses(invert(hidden), bytes);
    addRecord(thread, invert(hidden), record, kAllocated);
  }
  leave(caller);
}

BlockRecord noteFree(void* block, const Caller* caller) {
  if (block == NULL) return (BlockRecord){0};
  // The allocator is about to want its header. Let that cache miss overlap the shadow's.
  __builtin_prefetch((char*)block - kWord, true);
  const bool isByLoader = holds(recorder.loader, caller->returnAddress);
  // As a thread ends, glibc blocks every signal by a direct system call, and has the loader free.
  if (UNLIKELY(isByLoader)) distrustMask();
  Thread* const thread = enter();
  // A signal handler must leave the tallies alone, but not a record of what is gone.
  if (UNLIKELY(thread == NULL))
    return isRecording ? takeRecord((uintptr_t)block) : (BlockRecord){0};
  if (UNLIKELY(isByLoader)) noteFreeByLoader(block);
  const BlockRecord record = takeRecord((uintptr_t)block);
  tallyFreed(thread, record);
  leave(NULL);
  return record;
}

COLD void noteNotFreed(void* block, BlockRecord record) {
  Thread* const thread = record.stack != 0 ? enter() : NULL;
  if (thread == NULL) return;
  addRecord(thread, (uintptr_t)block, record, kPutBack);
  leave(NULL);
}

void noteMapping(uintptr_t start, size_t bytes, int call, const Caller* caller) {
  if (isNested(caller)) return;
  Thread* const thread = enter();
  if (thread == NULL) return noteSkipped();
  const BlockRecord record = {captureStack(thread, caller, call), timeNow(thread), bytes};
  if (start == 0) {
    noteFailure(bytes, record.stack, record.time);
  } else if (record.stack != 0) {
    setMapping(start, record);
    tally(&thread->tallier, record.stack, roundUp(bytes, kPage), kMapped);
  }
  leave(NULL);
}

BlockRecord noteRange(uintptr_t start, BlockRecord record) {
  if (enter() == NULL) return (BlockRecord){0};
  const BlockRecord old = setMapping(start, record);
  leave(NULL);
  return old;
}
