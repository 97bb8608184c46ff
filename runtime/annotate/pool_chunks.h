// The calls on a pool's chunks and ranges. memwalk/pool.h declares all but this one.
#pragma once

#include "pool_state.h"

#pragma GCC visibility push(hidden)

// Like memwalk_pool_move and memwalk_pool_resize in one, but with access left as it was.
int memwalkChangeChunk(memwalk_pool* pool, void* from, void* to, size_t size);

#pragma GCC visibility pop
