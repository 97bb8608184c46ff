// Allocates the memory for the pools' metadata. It uses mmap and never malloc, so that the metadata
// is not mistaken for the program's heap blocks.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "layout/pool.h"
#include "pool_lock.h"

#pragma GCC visibility push(hidden)

// Taken after all other locks. It is in this header only so that the fork handlers can hold it.
extern PoolLock memwalkMetadataLock;

// Returns zeroed memory, or null. Only a few different sizes may be asked for. Freed memory is
// reused, but never unmapped.
void* memwalkMetadataAlloc(size_t size);
void memwalkMetadataFree(void* page, size_t size);

// Null until the first allocation.
struct MemwalkPoolRegistry* memwalkMetadataRegistry(void);

// Fresh anonymous memory, or null.
void* memwalkMapAnonymous(size_t size, int protection);

// A store that the compiler may not reorder with any other. memwalk can stop this thread at any
// instruction and read the metadata.
static inline void publish(uint64_t* word, uint64_t value) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  *(volatile uint64_t*)word = value;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline uint64_t linkTo(const void* pointer) { return (uintptr_t)pointer; }

static inline void* follow(uint64_t link) {
  return (void*)(uintptr_t)link;  // NOLINT(performance-no-int-to-ptr)
}

#pragma GCC visibility pop
