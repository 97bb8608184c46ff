// What the wrappers tell the recorder. Each call does nothing unless it is recording.
#pragma once

#include "preload/blocks.h"
#include "preload/store.h"
#include "preload/unwind.h"
#include "preload/wipe.h"

extern struct Recorder {
  bool isStarted;
  bool wipes;  // the stale heap addresses in each new block
  bool hasOwnMalloc;
  long pid;
  Range own, libc, loader;
  Range allocator;  // empty if it is glibc's
} recorder;

// malloc is called before any constructor, so every wrapper begins with this.
void startRecorder(void);
static inline bool shouldRecord(void) {
  if (UNLIKELY(!recorder.isStarted)) startRecorder();
  return isRecording;
}

// A null block is a failure.
void noteBlock(void* block, size_t bytes, int call, const Caller* caller);

// Call it before the allocator has the block, since another thread may be given it at once.
BlockRecord noteFree(void* block, const Caller* caller);
void noteNotFreed(void* block, BlockRecord record);

// `call` is MEMWALK_CALL_MMAP or MEMWALK_CALL_MREMAP. A start of 0 is a failure.
void noteMapping(uintptr_t start, size_t bytes, int call, const Caller* caller);
// As setMapping.
BlockRecord noteRange(uintptr_t start, BlockRecord record);

static inline void* leaveWrapper(void* result) {
  wipeDeadFrames();
  return result;
}
