// The records of the live blocks, in shadow memory. A block's address determines the cell that
// holds its record, so no lock or search is needed.
#pragma once

#include "preload/system.h"

typedef struct {
  uint32_t stack;  // 0 for no record
  uint32_t time;
  size_t bytes;
} BlockRecord;

// `spacing` is the least distance between two blocks that the allocator promises.
bool startBlocks(size_t spacing);

// Returns false if the address cannot have a record. An old record at the same address is returned
// in `displaced`: its block was freed by a call that is not wrapped.
bool putRecord(uintptr_t block, BlockRecord record, BlockRecord* displaced);
// Leaves a note that the block was freed from `site`, which is 0 if that is not known.
BlockRecord takeRecord(uintptr_t block, uint32_t site);
