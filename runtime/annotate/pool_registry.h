// Creates and destroys pools, keeps the list of them, and keeps their locks usable across fork.
#pragma once

#include "pool_state.h"

#pragma GCC visibility push(hidden)

// Guards the list of pools and the table of keys. It is taken before any pool's own.
extern PoolLock memwalkPoolsLock;

typedef struct {
  const char* name;
  size_t red_zone;
  unsigned flags;
  const uintptr_t* valgrind_key;  // null for the pool's own address
  unsigned valgrind_flags;
} PoolOptions;

// The caller of these two holds memwalkPoolsLock.
memwalk_pool* memwalkOpenPool(PoolOptions options);
void memwalkClosePool(memwalk_pool* pool);

#pragma GCC visibility pop
