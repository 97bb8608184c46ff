// The state of a pool, shared by the files that implement memwalk/pool.h and memwalk/valgrind.h.
#pragma once

#include <memwalk/pool.h>

#include "checker.h"
#include "layout/pool.h"
#include "pool_lock.h"
#include "pool_map.h"

struct memwalk_pool {
  struct MemwalkPoolRecord record;  // all that memwalk reads
  PoolLock lock;
  bool alive;
  bool quiet;
  PoolMap chunks;
  PoolMap ranges;
  Checker checker;
  // These two are guarded by memwalkPoolsLock.
  uint64_t* link;  // the link in the registry's list that points to this pool
  memwalk_pool* next_in_bucket;
};
