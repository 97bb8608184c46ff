// The metadata that libmemwalk-annotate keeps on pools, as memwalk reads it from outside.
//
// Every structure is the same in a 32-bit and a 64-bit target. A link is an address, or 0 for none.
// A structure is complete before the one store that links it, so memwalk needs no lock to read a
// stopped process. Only the chunks of calls in progress can be missing or cut short.
#pragma once

#include <stdint.h>

#define MEMWALK_POOL_MAGIC UINT64_C(0x6c6f6f506b6c576d)  // "mWlkPool"

enum {
  MEMWALK_POOL_LAYOUT_VERSION = 1,
  MEMWALK_POOL_NAME_BYTES = 64,
  MEMWALK_POOL_LEAF_SHIFT = 16,  // a leaf describes 64 KiB, aligned
  MEMWALK_POOL_NODE_BITS = 8,
  MEMWALK_POOL_NODE_SLOTS = 1 << MEMWALK_POOL_NODE_BITS,
  MEMWALK_POOL_MAX_GRANULE_SHIFT = 3,
};

// The metadata lies in private anonymous mappings, each of which begins with this header. An
// inaccessible page on either side, not counted in `size`, keeps the kernel from merging them with
// their neighbours.
struct MemwalkPoolMapping {
  uint64_t self;  // its own address
  uint64_t size;
  uint64_t next;
};

// The start of the first mapping. Each copy of the library that has made a pool has one.
struct MemwalkPoolRegistry {
  struct MemwalkPoolMapping mapping;  // the head of the list
  uint64_t magic;
  uint32_t version;
  uint32_t reserved;
  uint64_t pools;  // the newest MemwalkPoolRecord
};

enum MemwalkPoolRecordFlags {
  MEMWALK_POOL_RECORD_ZEROED = 1,
  MEMWALK_POOL_RECORD_COLLECTED = 2,
};

// A word in a chunk stands for the address base + ((word & ~tag_mask) << shift).
struct MemwalkPoolEncoding {
  uint64_t inverted_base;  // ~base, so that Memcheck sees no pointer to the first chunk
  uint64_t tag_mask;
  uint32_t shift;
  uint32_t word_size;  // 4 or 8; 0 if pointers are plain, and then the rest means nothing
};

struct MemwalkPoolRecord {
  uint64_t next;      // the next older pool
  uint64_t chunks;    // the root MemwalkPoolNode of the map of chunks
  uint64_t ranges;    // the same for declared ranges. A chunk need not lie in one.
  uint64_t red_zone;  // bytes on either side of each chunk
  uint64_t misuses;
  struct MemwalkPoolEncoding encoding;
  uint32_t flags;  // ignore unknown bits
  uint32_t reserved;
  char name[MEMWALK_POOL_NAME_BYTES];  // ends in NUL; may be empty, and need not be unique
};

// A map is a set of disjoint extents, kept as two bits for each granule of the address space:
// `starts` and `used`. An extent begins at a `starts` bit and takes in the unbroken run of `used`
// granules from there up to the next `starts` bit, across leaves and nodes. So:
//   - `starts` without `used` is an extent of size 0;
//   - `used` bits that no `starts` bit leads to are being erased, and count for nothing.
// The bits are in the leaves of a radix tree. A slot holds one of these, or a link.
enum MemwalkPoolSlot {
  MEMWALK_POOL_SLOT_EMPTY = 0,  // no bit is set
  MEMWALK_POOL_SLOT_FULL = 1,   // every `used` bit is set, and no `starts` bit
};

// Slot i describes the 1 << shift bytes at (first_leaf << LEAF_SHIFT) + (i << shift). It links to a
// leaf if shift is LEAF_SHIFT, and otherwise to a node whose shift is NODE_BITS less.
struct MemwalkPoolNode {
  uint64_t first_leaf;
  uint64_t shift;  // 16, 24, ... 56. A root may have any of them.
  uint64_t slots[MEMWALK_POOL_NODE_SLOTS];
};

// Granule g of a leaf is bit g % 64 of its pair g / 64.
struct MemwalkPoolBits {
  uint64_t starts;
  uint64_t used;
};

// Followed by (1 << (LEAF_SHIFT - granule_shift)) / 64 of MemwalkPoolBits. Every extent starts and
// ends at the edge of a granule: a leaf is replaced by a finer one when that calls for it.
struct MemwalkPoolLeaf {
  uint64_t granule_shift;  // 0 to MAX_GRANULE_SHIFT
  uint64_t reserved;
};
