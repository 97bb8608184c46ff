// Passes on the calls that map memory, and tells the recorder of them. When nothing is being
// recorded they are tail calls, because `memwalk why` takes a frame of this library on the stack to
// mean that the thread is in malloc.
#include "preload/next.h"
#include "preload/python_threads.h"
#include "preload/recorder.h"
#include "preload/startup.h"

static bool hasFailed(const void* result) { return (intptr_t)result == -1; }

static BlockRecord forget(const void* start, size_t bytes) {
  return noteRange((uintptr_t)start, (BlockRecord){.bytes = bytes});
}

static void* finishMapping(void* start, size_t bytes, int flags, const Caller* caller) {
  if (hasFailed(start)) {
    if (*__errno_location() == kOutOfMemory) noteMapping(0, bytes, MEMWALK_CALL_MMAP, caller);
    return start;
  }
  if ((flags & kMapFixed) != 0) forget(start, bytes);
  if ((flags & kMapAnonymous) != 0) noteMapping((uintptr_t)start, bytes, MEMWALK_CALL_MMAP, caller);
  return start;
}

EXPORTED void* mmap(void* hint, size_t bytes, int protection, int flags, int file, long offset) {
  if (!shouldRecord()) return next.mmap(hint, bytes, protection, flags, file, offset);
  return leaveWrapper(
      finishMapping(next.mmap(hint, bytes, protection, flags, file, offset), bytes, flags, CALLER));
}

EXPORTED void* mmap64(void* hint, size_t bytes, int protection, int flags, int file,
                      int64_t offset) {
  if (!shouldRecord()) return next.mmap64(hint, bytes, protection, flags, file, offset);
  return leaveWrapper(finishMapping(next.mmap64(hint, bytes, protection, flags, file, offset),
                                    bytes, flags, CALLER));
}

EXPORTED int munmap(void* start, size_t bytes) {
  if (UNLIKELY(hasPythonReaders())) awaitPythonReaders();
  if (!shouldRecord()) return next.munmap(start, bytes);
  const BlockRecord record = forget(start, bytes);
  const int result = next.munmap(start, bytes);
  if (result != 0 && record.stack != 0) noteRange((uintptr_t)start, record);
  return result;
}

// The last argument is optional, and passed on whatever it holds.
EXPORTED void* mremap(void* old, size_t oldBytes, size_t bytes, int flags, void* wanted) {
  enum { kLeavesOld = 4 };
  if (!shouldRecord()) return next.mremap(old, oldBytes, bytes, flags, wanted);
  const BlockRecord record = forget(old, oldBytes);
  void* const start = next.mremap(old, oldBytes, bytes, flags, wanted);
  if (record.stack != 0 && (hasFailed(start) || (flags & kLeavesOld) != 0))
    noteRange((uintptr_t)old, record);
  if (hasFailed(start)) {
    if (*__errno_location() == kOutOfMemory) noteMapping(0, bytes, MEMWALK_CALL_MREMAP, CALLER);
  } else if (record.stack != 0) {
    noteMapping((uintptr_t)start, bytes, MEMWALK_CALL_MREMAP, CALLER);
  } else {
    forget(start, bytes);
  }
  return leaveWrapper(start);
}
