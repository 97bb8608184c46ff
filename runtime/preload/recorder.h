// The wrappers report allocations and mappings here. The note functions do nothing unless a
// recording is running.
#pragma once

#include "preload/blocks.h"
#include "preload/sampling.h"
#include "preload/state.h"
#include "preload/store.h"
#include "preload/unwind.h"
#include "preload/wipe.h"

// Lets the recorder tell, from now on, that it is running in a forked child.
void startForkDetection(void);
// The child's handler for pthread_atfork.
void afterFork(void);

// Starts an empty recording: in the file at `path`, or in memory if `path` is empty.
void openTables(const char* path, uint32_t flags);

// A null `block` records a failed allocation.
void noteBlock(void* block, size_t bytes, int call, const Caller* caller);

// Whether noteFree would have nothing to do. A free by the loader always matters, because it may
// mean that a thread has ended or a module was unloaded.
static INLINE bool canFreeUnnoted(const void* block, const void* returnAddress) {
  return isSurelyUnrecorded(block) && !holds(recorder.loader, (uintptr_t)returnAddress);
}

// Call this before the block is really freed, because another thread may be given it at once.
BlockRecord noteFree(void* block, const Caller* caller);
void noteNotFreed(void* block, BlockRecord record);

// These are quicker, and only for recorder.isPlain. They pass no block's address to a function that
// could save it on the stack, so no frames need wiping. The first returns its block, which must not
// be null. The second is not for the loader's calls.
void* notePlainBlock(void* block, size_t bytes, int call, const Caller* caller);
void notePlainFree(void* block, uintptr_t returnAddress);

// `call` is MEMWALK_CALL_MMAP or MEMWALK_CALL_MREMAP. A start of 0 is a failure.
void noteMapping(uintptr_t start, size_t bytes, int call, const Caller* caller);
// The number of the caller's stack, which is recorded as a call of malloc, or else 0.
uint32_t noteStack(const Caller* caller);
// Calls setMapping from inside the recorder.
BlockRecord noteRange(uintptr_t start, BlockRecord record);

static inline void* leaveWrapper(void* result) {
  wipeDeadFrames();
  return result;
}
