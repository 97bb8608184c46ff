// Memory for lists of hooks and marks. It is outside the heap, so that no checker counts it, and
// every checker takes it for a root.
#pragma once

#include <stddef.h>
#include <sys/mman.h>

// Unlike the other checkers, LeakSanitizer scans a mapping only if it is registered.
__attribute__((weak)) void __lsan_register_root_region(const void* start, size_t bytes);
__attribute__((weak)) void __lsan_unregister_root_region(const void* start, size_t bytes);

// Returns zeroed memory, or null.
static inline void* mapRoots(size_t bytes) {
  void* start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  if (__lsan_register_root_region) __lsan_register_root_region(start, bytes);
  return start;
}

static inline void unmapRoots(void* start, size_t bytes) {
  if (__lsan_unregister_root_region) __lsan_unregister_root_region(start, bytes);
  munmap(start, bytes);
}
