// Passes each call on to the program's own allocator. Tells the recorder of it, and the tracer too
// if it fails.
#include "layout/preload.h"
#include "preload/next.h"
#include "preload/python_threads.h"
#include "preload/recorder.h"
#include "preload/startup.h"

static INLINE void notify(enum MemwalkMallocCall call, size_t size, size_t count) {
  if (size != 0 && count != 0) SYSTEM_CALL(kMadvise, size, count, MEMWALK_NOTICE + call);
}

static INLINE void* finish(void* block, enum MemwalkMallocCall call, size_t size,
                           const Caller* caller) {
  if (UNLIKELY(block == NULL)) notify(call, size, 1);
  if (!isRecording) return block;
  if (recorder.wipes) wipeBlock(block, 0, size, call != MEMWALK_MALLOC);
  noteBlock(block, size, call, caller);
  return leaveWrapper(block);
}

// A bad alignment is no lack of memory.
static INLINE void* finishAligned(void* block, enum MemwalkMallocCall call, size_t alignment,
                                  size_t size, const Caller* caller) {
  return block == NULL && (alignment & (alignment - 1)) != 0 ? NULL
                                                             : finish(block, call, size, caller);
}

// In a sampled recording, the four busiest calls do next to nothing for most blocks. A wrapper
// leaves the rest to one of these by a tail call, so that CALLER is still the program's frame.
#define REST static __attribute__((noinline))

REST void* finishFailed(enum MemwalkMallocCall call, size_t size) {
  return finish(NULL, call, size, CALLER);
}

REST void* recordPlainMalloc(size_t size) {
  void* const block = next.malloc(size);
  if (UNLIKELY(block == NULL)) return finish(NULL, MEMWALK_MALLOC, size, CALLER);
  return notePlainBlock(block, size, MEMWALK_MALLOC, CALLER);
}

REST void* recordMalloc(size_t size) {
  shouldRecord();
  return finish(next.malloc(size), MEMWALK_MALLOC, size, CALLER);
}

REST void* recordCalloc(size_t count, size_t size) {
  shouldRecord();
  void* const block = next.calloc(count, size);
  if (UNLIKELY(block == NULL)) notify(MEMWALK_CALLOC, size, count);
  if (!isRecording) return block;
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
  if (recorder.isPlain && block != NULL)
    return notePlainBlock(block, bytes, MEMWALK_CALLOC, CALLER);
  if (recorder.wipes) wipeBlock(block, bytes, bytes, false);
  noteBlock(block, bytes, MEMWALK_CALLOC, CALLER);
  return leaveWrapper(block);
}

REST void* recordRealloc(void* old, size_t size) {
  const bool isRecorded = shouldRecord();
  const BlockRecord record = isRecorded ? noteFree(old, CALLER) : (BlockRecord){0};
  size_t kept = old == NULL ? 0 : WIPE_NOTHING;
  if (recorder.wipes && record.stack != 0) kept = bytesKeptByRealloc(old, record.bytes);
  void* const block = next.realloc(old, size);
  if (UNLIKELY(block == NULL && size != 0)) {
    notify(MEMWALK_REALLOC, size, 1);
    noteNotFreed(old, record);
  }
  if (!isRecorded) return block;
  if (recorder.isPlain && block != NULL)
    return notePlainBlock(block, size, MEMWALK_REALLOC, CALLER);
  if (recorder.wipes) wipeBlock(block, kept, size, old != NULL);
  noteBlock(block, size, MEMWALK_REALLOC, CALLER);
  return leaveWrapper(block);
}

REST void recordPlainFree(void* block, uintptr_t returnAddress) {
  notePlainFree(block, returnAddress);
  next.free(block);
}

REST void recordFree(void* block) {
  if (UNLIKELY(hasPythonReaders())) awaitPythonReaders();
  if (shouldRecord()) noteFree(block, CALLER);
  if (!isRecording) return next.free(block);
  next.free(block);
  leaveWrapper(NULL);
}

// NOLINTBEGIN(readability-identifier-naming)
EXPORTED void* malloc(size_t size) {
  if (!passOver(size)) return recorder.isPlain ? recordPlainMalloc(size) : recordMalloc(size);
  void* const block = next.malloc(size);
  return UNLIKELY(block == NULL) ? finishFailed(MEMWALK_MALLOC, size) : block;
}

EXPORTED void* valloc(size_t size) {
  shouldRecord();
  return finish(next.valloc(size), MEMWALK_VALLOC, size, CALLER);
}

EXPORTED void* pvalloc(size_t size) {
  shouldRecord();
  return finish(next.pvalloc(size), MEMWALK_PVALLOC, size, CALLER);
}

EXPORTED void* memalign(size_t alignment, size_t size) {
  shouldRecord();
  return finishAligned(next.memalign(alignment, size), MEMWALK_MEMALIGN, alignment, size, CALLER);
}

EXPORTED void* aligned_alloc(size_t alignment, size_t size) {
  shouldRecord();
  return finishAligned(next.alignedAlloc(alignment, size), MEMWALK_ALIGNED_ALLOC, alignment, size,
                       CALLER);
}

EXPORTED int posix_memalign(void** block, size_t alignment, size_t size) {
  shouldRecord();
  const int error = next.posixMemalign(block, alignment, size);
  if (error == 0 || error == kOutOfMemory)
    finish(error == 0 ? *block : NULL, MEMWALK_POSIX_MEMALIGN, size, CALLER);
  return error;
}

EXPORTED void* calloc(size_t count, size_t size) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes) || !passOver(bytes))
    return recordCalloc(count, size);
  void* const block = next.calloc(count, size);
  return UNLIKELY(block == NULL) ? finishFailed(MEMWALK_CALLOC, bytes) : block;
}

EXPORTED void* realloc(void* old, size_t size) {
  if (!canFreeUnnoted(old, __builtin_return_address(0)) || !passOver(size))
    return recordRealloc(old, size);
  void* const block = next.realloc(old, size);
  return UNLIKELY(block == NULL) ? finishFailed(MEMWALK_REALLOC, size) : block;
}

EXPORTED void free(void* block) {
  const uintptr_t returnAddress = (uintptr_t)__builtin_return_address(0);
  if (UNLIKELY(holds(recorder.loader, returnAddress) || hasPythonReaders()))
    return recordFree(block);
  if (isSurelyUnrecorded(block)) return next.free(block);
  recorder.isPlain ? recordPlainFree(block, returnAddress) : recordFree(block);
}
// NOLINTEND(readability-identifier-naming)
