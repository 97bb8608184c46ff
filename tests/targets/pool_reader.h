// Reads a map in this process's own pool metadata, as layout/pool.h says to.
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#include "layout/pool.h"

enum { MOST_EXTENTS = 200 };

typedef struct {
  uint64_t start, end;
} Extent;

typedef struct {
  size_t count;
  Extent all[MOST_EXTENTS];
} Extents;

static void readGranule(Extents* found, uint64_t address, uint64_t size, bool starts, bool used) {
  if (starts && found->count == MOST_EXTENTS) abort();
  if (starts) found->all[found->count++] = (Extent){address, address};
  if (used && found->count > 0 && found->all[found->count - 1].end == address) {
    found->all[found->count - 1].end += size;
  }
}

static void readLeaf(Extents* found, const struct MemwalkPoolLeaf* leaf, uint64_t address) {
  const struct MemwalkPoolBits* bits = (const void*)(leaf + 1);
  uint64_t granule = 1 << leaf->granule_shift;
  size_t words = (1 << (MEMWALK_POOL_LEAF_SHIFT - leaf->granule_shift)) / 64;
  for (; words > 0; --words, ++bits, address += 64 * granule) {
    if (bits->starts == 0 && bits->used == UINT64_MAX) {
      readGranule(found, address, 64 * granule, false, true);
      continue;
    }
    for (uint64_t left = bits->starts | bits->used; left; left &= left - 1) {
      int bit = __builtin_ctzll(left);
      readGranule(found, address + bit * granule, granule, bits->starts >> bit & 1,
                  bits->used >> bit & 1);
    }
  }
}

static void readNode(Extents* found, const struct MemwalkPoolNode* node) {
  for (uint64_t i = 0; i < MEMWALK_POOL_NODE_SLOTS; ++i) {
    uint64_t slot = node->slots[i];
    if (slot == MEMWALK_POOL_SLOT_EMPTY) continue;
    uint64_t address = (node->first_leaf << MEMWALK_POOL_LEAF_SHIFT) + (i << node->shift);
    if (slot == MEMWALK_POOL_SLOT_FULL) {
      readGranule(found, address, (uint64_t)1 << node->shift, false, true);
    } else if (node->shift == MEMWALK_POOL_LEAF_SHIFT) {
      readLeaf(found, (const void*)(uintptr_t)slot, address);
    } else {
      readNode(found, (const void*)(uintptr_t)slot);
    }
  }
}

static Extents readMap(uint64_t root) {
  Extents found = {0};
  if (root) readNode(&found, (const void*)(uintptr_t)root);
  return found;
}
