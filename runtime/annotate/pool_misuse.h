// Reports the calls on a pool that break the rules of memwalk/pool.h.
#pragma once

#include "pool_state.h"

#pragma GCC visibility push(hidden)

// Counts and reports a misuse of a locked pool. Returns `error`.
int memwalkMisuse(memwalk_pool* pool, int error, const char* call, uint64_t address,
                  const char* problem);

#pragma GCC visibility pop
