// Removes the stale pointers that would hide a leak.
#pragma once

#include "preload/elf.h"

void findSizeCalls(const LinkMap* allocator);
// Call this once the store is open.
void startWiping(void);

// Call this for each new block. It may take the store's lock, so call it from inside the recorder.
void noteHeapAddresses(uintptr_t start, size_t bytes);

// Invalidates each heap address in a new block from `from` on, and leaves every other word as the
// allocator gave it. `bytes` is what was asked for. If the block `mayBeAligned` within a larger
// one, its usable size does not follow from that.
void wipeBlock(void* block, size_t from, size_t bytes, bool mayBeAligned);
#define WIPE_NOTHING SIZE_MAX

// An upper bound on the bytes that realloc will copy from a live block, or WIPE_NOTHING if that is
// unknown.
size_t bytesKeptByRealloc(void* block, size_t requested);

// Zeroes the frames that the allocator and the recorder have just left below the caller's.
void wipeDeadFrames(void);
