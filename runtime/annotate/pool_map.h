// A set of disjoint extents, as bitmaps in a radix tree (see layout/pool.h). The caller holds the
// pool's lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "layout/pool.h"
#include "pool_metadata.h"

#pragma GCC visibility push(hidden)

enum { WORD_BITS = 64 };

typedef struct {
  uint64_t start;
  uint64_t end;
} Extent;

#define EVERYWHERE ((Extent){0, UINTPTR_MAX})

typedef struct {
  uint64_t* root;
  struct MemwalkPoolLeaf* recent;  // the leaf last used, or null
  uint64_t recent_number;
} PoolMap;

// The kinds of address that memwalkMapFind can search for.
typedef enum {
  AT_START,
  AT_USED,
  AT_UNUSED,
  AT_TAKEN,  // a start, or used
  AT_EDGE,   // a start, or unused: no extent goes across it
} Mark;

// The first address of that kind in the range. If there is none, the range's end.
uint64_t memwalkMapFind(PoolMap* map, Extent range, Mark mark);

// The extent that starts first in *range, if any does. Moves the range's start past it.
bool memwalkMapNext(PoolMap* map, Extent* range, Extent* found);

// Returns 0, EEXIST or ENOMEM.
int memwalkMapInsert(PoolMap* map, Extent extent);

// Makes it possible for an extent to start or end at `address`. This and the next three functions
// return false if memory runs out.
bool memwalkMapPrepare(PoolMap* map, uint64_t address);

// If an extent goes across `address`, splits it in two there.
bool memwalkMapSplit(PoolMap* map, uint64_t address);

// These set and clear the `used` bits, and leave the `starts` bits alone.
bool memwalkMapCover(PoolMap* map, Extent range);
bool memwalkMapUncover(PoolMap* map, Extent range);

// Clears both bits, and returns the number of starts that it erased. If either end of the range is
// inside an extent, call memwalkMapPrepare on that address first.
size_t memwalkMapErase(PoolMap* map, Extent range);

// Empties the map, and gives back all its memory.
void memwalkMapRelease(PoolMap* map);

static inline uint64_t lesser(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t greater(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uint64_t sizeOf(Extent extent) { return extent.end - extent.start; }

// The addresses that no other extent may use. An extent of size 0 still occupies its start address.
static inline Extent footprint(Extent extent) {
  return (Extent){extent.start, greater(extent.end, extent.start + 1)};
}

// Whether the extent is exactly one or more of the leaf's granules.
static inline bool isWholeGranules(const struct MemwalkPoolLeaf* leaf, Extent extent) {
  return extent.start < extent.end &&
         !((extent.start | extent.end) & ~(UINT64_MAX << leaf->granule_shift));
}

// The fast path: inserts an extent that fits in one word of the leaf last used. Returns false, and
// changes nothing, for any other extent.
static inline bool insertNearby(PoolMap* map, Extent extent) {
  struct MemwalkPoolLeaf* leaf = map->recent;
  uint64_t offset = extent.start % (1 << MEMWALK_POOL_LEAF_SHIFT);
  if (!leaf || extent.start >> MEMWALK_POOL_LEAF_SHIFT != map->recent_number) return false;
  size_t granule = offset >> leaf->granule_shift;
  unsigned bit = granule % WORD_BITS;
  uint64_t count = sizeOf(extent) >> leaf->granule_shift;
  if (!isWholeGranules(leaf, extent) || count > WORD_BITS - bit) return false;

  struct MemwalkPoolBits* bits = (struct MemwalkPoolBits*)(leaf + 1) + granule / WORD_BITS;
  struct MemwalkPoolBits before = *bits;
  uint64_t mask = UINT64_MAX >> (WORD_BITS - count) << bit;
  if ((before.starts | before.used) & mask) return false;
  publish(&bits->starts, before.starts | UINT64_C(1) << bit);
  publish(&bits->used, before.used | mask);
  return true;
}

static inline bool isVacant(PoolMap* map, Extent range) {
  return memwalkMapFind(map, range, AT_TAKEN) == range.end;
}

// The nearest address from `address` on that no extent goes across.
static inline uint64_t edgeFrom(PoolMap* map, uint64_t address) {
  return memwalkMapFind(map, (Extent){address, EVERYWHERE.end}, AT_EDGE);
}

static inline bool isCrossed(PoolMap* map, uint64_t address) {
  return address < EVERYWHERE.end &&
         memwalkMapFind(map, (Extent){address, address + 1}, AT_EDGE) != address;
}

// The first run of used (or unused) bytes in *range, if any. Moves the range's start past it.
static inline bool nextRun(PoolMap* map, Extent* range, bool used, Extent* run) {
  run->start = range->start = memwalkMapFind(map, *range, used ? AT_USED : AT_UNUSED);
  run->end = range->start = memwalkMapFind(map, *range, used ? AT_UNUSED : AT_USED);
  return run->start < run->end;
}

#pragma GCC visibility pop
