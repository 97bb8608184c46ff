#include "preload/recorder.h"

#include "leak_check/ignored_blocks.h"
#include "preload/mappings.h"
#include "preload/modules.h"
#include "preload/python_stacks.h"
#include "preload/python_threads.h"
#include "preload/seccomp_filters.h"
#include "preload/sigbus_guard.h"
#include "preload/sites.h"
#include "preload/stacks.h"
#include "preload/timeline.h"

// Set while the thread is in the recorder. A signal handler that interrupts it must not enter too.
static THREAD_LOCAL volatile bool isBusy;

// The kernel zeroes this page in a child, even one whose fork ran no handlers.
static volatile struct { bool isThisProcess; } __attribute__((aligned(kPage))) forkMark;

void openTables(const char* path, uint32_t flags) {
  const size_t glibcSpacing = 4 * kWord;
  openStore(path, flags | (recorder.wipes ? MEMWALK_RECORDING_WIPES : 0));
  if (isRecording) startBlocks(recorder.allocator.bytes == 0 ? glibcSpacing : 0);
  if (isRecording && recorder.wipes) startWiping();
  if (isRecording) startTimeline();
  if (isRecording) startSampling();
}

// The tables are consistent at every instant, so no lock needs to be taken before a fork.
static COLD void continueInChild(void) {
  forkMark.isThisProcess = true;
  recorder.pid = ownPid();
  forgetCallsUnderWay();
  forgetPythonReaders();
  if (!isBusy) endGuard();
  if (recording == NULL) return;
  markThreadIdsStale();
  releaseTimeline();
  if (isBusy) {  // a signal handler forked, and the interrupted call still needs the tables
    isRecording = isRecording && !isStoreInFile();
  } else if (isStoreInFile() || !areMappingsConsistent()) {
    sampling.filter = NULL;
    dropStore();
    forgetModules();
    forgetSites();
    forgetStacks();
    forgetThreads();
    forgetStackCaches();
    forgetTallies();
    forgetMappings();
    openTables("", MEMWALK_RECORDING_FORKED);
    if (recorder.hasOwnMalloc) stopRecording(MEMWALK_STOPPED_BY_OWN_MALLOC, 0);
  } else {
    adoptStoreAfterFork();
  }
}

void afterFork(void) {
  if (!forkMark.isThisProcess || isError(recorder.pid) || recorder.pid != ownPid())
    continueInChild();
}

void startForkDetection(void) {
  forkMark.isThisProcess = true;
  SYSTEM_CALL(kMadvise, &forkMark, kPage, kWipeOnFork);
  recorder.pid = ownPid();
}

// Returns null if this call cannot be recorded. Otherwise `leave` must follow.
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

// Whether the call comes from the allocator or from this library. Then it is either part of an
// outer call that will be recorded, or for their own use.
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
  __asm__ volatile("" : "+r"(address) : : "memory");
  address = ~address;
  __asm__ volatile("" : "+r"(address) : : "memory");
  return address;
}

static INLINE uint32_t stackOf(Thread* thread, const Caller* caller, int call) {
  const uint32_t stack = captureStack(thread, caller, call);
  if (!UNLIKELY(recorder.readsPython)) return stack;
  // The loader may be growing the thread-local storage that Python would be asked to read.
  return holds(recorder.loader, caller->returnAddress) ? withoutFlags(stack)
                                                       : addPythonLines(thread, stack, call);
}

static COLD void tallySample(Thread* thread, uintptr_t block, BlockRecord record,
                             enum Change change) {
  countInFilter(block, change == kFreed ? -1 : 1);
  tally(&thread->tallies, record.stack, record.bytes, change, sampling.bytes);
}

// In the functions below, `isPlain` is a constant. If it is true then so is recorder.isPlain, and
// the tests for other kinds of recording are compiled out.

static INLINE void tallyBlock(Thread* thread, uintptr_t block, BlockRecord record,
                              enum Change change, bool isPlain) {
  if (!isPlain && sampling.bytes != 0) return tallySample(thread, block, record, change);
  tally(&thread->tallies, record.stack, record.bytes, change, 0);
}

static COLD void tallyDisplaced(Thread* thread, uintptr_t block, BlockRecord record) {
  tallyBlock(thread, block, record, kFreed, false);
}

static INLINE void addRecord(Thread* thread, uintptr_t block, BlockRecord record,
                             enum Change change, bool isPlain) {
  BlockRecord displaced = {0};
  const bool isPut = putRecord(block, record, &displaced);
  if (UNLIKELY(displaced.stack != 0)) tallyDisplaced(thread, block, displaced);
  if (isPut) {
    tallyBlock(thread, block, record, change, isPlain);
  } else {
    noteSkipped();
  }
}

// `hidden` is the block's address, inverted.
static INLINE void addBlock(uintptr_t hidden, size_t bytes, int call, const Caller* caller,
                            bool isPlain) {
  if (UNLIKELY(isNested(caller))) return;
  if (!isPlain && sampling.bytes != 0 && hidden != UINTPTR_MAX && !chooseBlock(bytes)) return;
  Thread* const thread = enter();
  if (UNLIKELY(thread == NULL)) return noteSkipped();
  const BlockRecord record = {stackOf(thread, caller, call), timeNow(thread), bytes};
  if (!isPlain && UNLIKELY(hidden == UINTPTR_MAX)) {
    noteFailure(bytes, record.stack, record.time);
  } else if (LIKELY(record.stack != 0)) {
    if (!isPlain && recorder.wipes) noteHeapAddresses(invert(hidden), bytes);
    addRecord(thread, invert(hidden), record, kAllocated, isPlain);
    if (kServesAnnotations) ignoreIfDisabled(invert(hidden));
  }
  leave(caller);
}

__attribute__((noinline)) void noteBlock(void* block, size_t bytes, int call,
                                         const Caller* caller) {
  addBlock(invert((uintptr_t)block), bytes, call, caller, false);
}

INLINE void* notePlainBlock(void* block, size_t bytes, int call, const Caller* caller) {
  const uintptr_t hidden = invert((uintptr_t)block);
  addBlock(hidden, bytes, call, caller, true);
  return pointerTo(invert(hidden));
}

// In a signal handler that interrupted the recorder, the tallies must not be touched, but the freed
// block's record must still be removed.
static COLD BlockRecord removeUntallied(uintptr_t block) {
  return isRecording ? takeRecord(block, 0) : (BlockRecord){0};
}

static INLINE BlockRecord removeRecord(void* block, uintptr_t returnAddress, bool isByLoader,
                                       bool isPlain) {
  if (block == NULL) return (BlockRecord){0};
  // The allocator is about to read the block's header. Overlap that cache miss with the one on the
  // shadow cell.
  __builtin_prefetch((char*)block - kWord, true);
  // When a thread ends, glibc blocks every signal by a raw system call, which we do not see, and
  // then the loader calls free.
  if (UNLIKELY(isByLoader)) markMaskStale();
  Thread* const thread = enter();
  if (UNLIKELY(thread == NULL)) return removeUntallied((uintptr_t)block);
  if (UNLIKELY(isByLoader)) noteFreeByLoader(block);
  // A whole stack would double the recorder's cost. The loader may be changing its list of modules,
  // which a new site needs.
  const Site* const site = UNLIKELY(isByLoader) ? NULL : findSite(returnAddress, false);
  const BlockRecord record = takeRecord((uintptr_t)block, site != NULL ? site->number : 0);
  if (LIKELY(record.stack != 0)) tallyBlock(thread, (uintptr_t)block, record, kFreed, isPlain);
  if (kServesAnnotations) forgetIgnored((uintptr_t)block, record.bytes);
  leave(NULL);
  return record;
}

__attribute__((noinline)) BlockRecord noteFree(void* block, const Caller* caller) {
  return removeRecord(block, caller->returnAddress, holds(recorder.loader, caller->returnAddress),
                      false);
}

INLINE void notePlainFree(void* block, uintptr_t returnAddress) {
  removeRecord(block, returnAddress, false, true);
}

COLD void noteNotFreed(void* block, BlockRecord record) {
  Thread* const thread = record.stack != 0 ? enter() : NULL;
  if (thread == NULL) return;
  addRecord(thread, (uintptr_t)block, record, kPutBack, false);
  leave(NULL);
}

void noteMapping(uintptr_t start, size_t bytes, int call, const Caller* caller) {
  if (isNested(caller)) return;
  Thread* const thread = enter();
  if (thread == NULL) return noteSkipped();
  const BlockRecord record = {stackOf(thread, caller, call), timeNow(thread), bytes};
  if (start == 0) {
    noteFailure(bytes, record.stack, record.time);
  } else if (record.stack != 0) {
    setMapping(start, record);
    tally(&thread->tallies, record.stack, roundUp(bytes, kPage), kMapped, 0);
  }
  leave(NULL);
}

uint32_t noteStack(const Caller* caller) {
  Thread* const thread = enter();
  if (thread == NULL) return 0;
  const uint32_t stack = withoutFlags(captureStack(thread, caller, 0));
  leave(NULL);
  return stack;
}

BlockRecord noteRange(uintptr_t start, BlockRecord record) {
  if (enter() == NULL) return (BlockRecord){0};
  const BlockRecord old = setMapping(start, record);
  leave(NULL);
  return old;
}
