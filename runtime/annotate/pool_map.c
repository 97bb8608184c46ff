#include "pool_map.h"

#include <errno.h>

#include "pool_metadata.h"

typedef struct MemwalkPoolNode Node;
typedef struct MemwalkPoolLeaf Leaf;
typedef struct MemwalkPoolBits Bits;

enum {
  EMPTY = MEMWALK_POOL_SLOT_EMPTY,
  FULL = MEMWALK_POOL_SLOT_FULL,
  LEAF_SHIFT = MEMWALK_POOL_LEAF_SHIFT,
  LEAF_BYTES = 1 << LEAF_SHIFT,
  NODE_BITS = MEMWALK_POOL_NODE_BITS,
  NODE_SLOTS = MEMWALK_POOL_NODE_SLOTS,
};

#define ALL_BITS UINT64_MAX

typedef enum { COVER, UNCOVER, ERASE } Change;

// The geometry of leaves and nodes. A span is given by its last address, because its end may be
// 2^64.

static uint64_t lowBits(unsigned count) {
  return count < WORD_BITS ? ~(ALL_BITS << count) : ALL_BITS;
}
static Bits* bitsOf(Leaf* leaf) { return (Bits*)(leaf + 1); }
static size_t wordsAt(unsigned granuleShift) { return (LEAF_BYTES >> granuleShift) / WORD_BITS; }
static size_t leafSize(unsigned granuleShift) {
  return sizeof(Leaf) + wordsAt(granuleShift) * sizeof(Bits);
}
static uint64_t firstOf(const Node* node) { return node->first_leaf << LEAF_SHIFT; }
static uint64_t lastOf(const Node* node) {
  return firstOf(node) | lowBits(node->shift + NODE_BITS);
}
static bool holds(const Node* node, uint64_t address) {
  return firstOf(node) <= address && address <= lastOf(node);
}
static uint64_t* slotFor(Node* node, uint64_t address) {
  return &node->slots[(address >> node->shift) % NODE_SLOTS];
}
static Extent upTo(Extent range, uint64_t last) {
  return (Extent){range.start, lesser(range.end - 1, last) + 1};
}

static bool isInOneLeaf(Extent range) { return (range.start ^ (range.end - 1)) < LEAF_BYTES; }

// The granules of a leaf whose first byte is in `range`.
typedef struct {
  size_t from;
  size_t to;
} Granules;

static Granules granulesOf(const Leaf* leaf, Extent range) {
  unsigned shift = leaf->granule_shift;
  size_t rounded = range.start % LEAF_BYTES + lowBits(shift);
  return (Granules){rounded >> shift, (rounded + sizeOf(range)) >> shift};
}

// The bits in this word that stand for any of the granules. The word must have at least one.
static uint64_t maskOf(Granules granules, size_t word) {
  uint64_t mask = ALL_BITS;
  if (word == granules.from / WORD_BITS) mask <<= granules.from % WORD_BITS;
  if (word == granules.to / WORD_BITS) mask &= ~(ALL_BITS << granules.to % WORD_BITS);
  return mask;
}

// Looking up

// The lowest slot for an address, and the last address that it describes.
typedef struct {
  uint64_t slot;
  uint64_t last;
} Place;

static Place descend(PoolMap* map, uint64_t address) {
  Node* node = follow(*map->root);
  if (!node || address > lastOf(node)) return (Place){EMPTY, ALL_BITS};
  if (address < firstOf(node)) return (Place){EMPTY, firstOf(node) - 1};
  while (node->shift > LEAF_SHIFT && *slotFor(node, address) > FULL) {
    node = follow(*slotFor(node, address));
  }
  Place place = {*slotFor(node, address), address | lowBits(node->shift)};
  if (place.slot > FULL) {
    map->recent = follow(place.slot);
    map->recent_number = address >> LEAF_SHIFT;
  }
  return place;
}

static inline Place locate(PoolMap* map, uint64_t address) {
  if (!map->recent || map->recent_number != address >> LEAF_SHIFT) return descend(map, address);
  return (Place){linkTo(map->recent), address | (LEAF_BYTES - 1)};
}

static uint64_t matches(Bits bits, Mark mark) {
  switch (mark) {
    case AT_START: return bits.starts;
    case AT_USED: return bits.used;
    case AT_UNUSED: return ~bits.used;
    case AT_TAKEN: return bits.starts | bits.used;
    case AT_EDGE: return bits.starts | ~bits.used;
  }
  return 0;
}

static uint64_t findInLeaf(Leaf* leaf, Extent range, Mark mark) {
  unsigned shift = leaf->granule_shift;
  if (range.start & lowBits(shift)) {  // Inside a granule, where nothing starts.
    size_t granule = range.start % LEAF_BYTES >> shift;
    Bits bits = {.used = bitsOf(leaf)[granule / WORD_BITS].used};
    if (matches(bits, mark) >> granule % WORD_BITS & 1) return range.start;
  }
  Granules granules = granulesOf(leaf, range);
  for (size_t word = granules.from / WORD_BITS; word * WORD_BITS < granules.to; ++word) {
    uint64_t hits = matches(bitsOf(leaf)[word], mark) & maskOf(granules, word);
    if (!hits) continue;
    size_t granule = word * WORD_BITS + __builtin_ctzll(hits);
    return range.start - range.start % LEAF_BYTES + (granule << shift);
  }
  return range.end;
}

uint64_t memwalkMapFind(PoolMap* map, Extent range, Mark mark) {
  while (range.start < range.end) {
    Place place = locate(map, range.start);
    Extent part = upTo(range, place.last);
    if (place.slot > FULL) {
      uint64_t found = findInLeaf(follow(place.slot), part, mark);
      if (found < part.end) return found;
    } else if (matches((Bits){.used = place.slot == FULL ? ALL_BITS : 0}, mark)) {
      return range.start;
    }
    range.start = part.end;
  }
  return range.end;
}

bool memwalkMapNext(PoolMap* map, Extent* range, Extent* found) {
  uint64_t start = memwalkMapFind(map, *range, AT_START);
  if (start == range->end) return false;
  uint64_t end = edgeFrom(map, start + 1);
  Extent first_byte = {start, start + 1};
  if (end == first_byte.end && memwalkMapFind(map, first_byte, AT_USED) == end) end = start;
  *found = (Extent){start, end};
  range->start = footprint(*found).end;
  return true;
}

// Growing the tree

static Node* newNode(uint64_t address, unsigned shift, uint64_t filling) {
  Node* node = memwalkMetadataAlloc(sizeof *node);
  if (!node) return NULL;
  node->first_leaf = (address & ~lowBits(shift + NODE_BITS)) >> LEAF_SHIFT;
  node->shift = shift;
  for (size_t i = 0; filling != EMPTY && i < NODE_SLOTS; ++i) publish(&node->slots[i], filling);
  return node;
}

static Node* rootHolding(PoolMap* map, uint64_t address) {
  Node* root = follow(*map->root);
  while (!root || !holds(root, address)) {
    Node* taller = root ? newNode(firstOf(root), root->shift + NODE_BITS, EMPTY)
                        : newNode(address, LEAF_SHIFT, EMPTY);
    if (!taller) return NULL;
    if (root) *slotFor(taller, firstOf(root)) = linkTo(root);
    publish(map->root, linkTo(taller));
    root = taller;
  }
  return root;
}

static uint64_t* leafSlotFor(PoolMap* map, uint64_t address) {
  Node* node = rootHolding(map, address);
  while (node && node->shift > LEAF_SHIFT) {
    uint64_t* slot = slotFor(node, address);
    node = *slot > FULL ? follow(*slot) : newNode(address, node->shift - NODE_BITS, *slot);
    if (node) publish(slot, linkTo(node));
  }
  return node ? slotFor(node, address) : NULL;
}

static void copyFiner(Leaf* coarse, Leaf* fine) {
  unsigned finer_by = coarse->granule_shift - fine->granule_shift;
  for (size_t word = 0; word < wordsAt(coarse->granule_shift); ++word) {
    Bits from = bitsOf(coarse)[word];
    for (uint64_t left = from.starts | from.used; left; left &= left - 1) {
      unsigned bit = __builtin_ctzll(left);
      size_t granule = (word * WORD_BITS + bit) << finer_by;
      Bits* to = &bitsOf(fine)[granule / WORD_BITS];
      if (from.starts >> bit & 1) to->starts |= UINT64_C(1) << granule % WORD_BITS;
      if (from.used >> bit & 1) to->used |= lowBits(1 << finer_by) << granule % WORD_BITS;
    }
  }
}

static void releaseLeaf(PoolMap* map, Leaf* leaf) {
  if (map->recent == leaf) map->recent = NULL;
  memwalkMetadataFree(leaf, leafSize(leaf->granule_shift));
}

bool memwalkMapPrepare(PoolMap* map, uint64_t address) {
  unsigned shift = __builtin_ctzll(address | 1 << MEMWALK_POOL_MAX_GRANULE_SHIFT);
  uint64_t old = locate(map, address).slot;
  if (old > FULL && ((Leaf*)follow(old))->granule_shift <= shift) return true;

  uint64_t* slot = leafSlotFor(map, address);
  Leaf* leaf = slot ? memwalkMetadataAlloc(leafSize(shift)) : NULL;
  if (!leaf) return false;
  leaf->granule_shift = shift;
  for (size_t word = 0; old == FULL && word < wordsAt(shift); ++word)
    bitsOf(leaf)[word].used = ALL_BITS;
  if (old > FULL) copyFiner(follow(old), leaf);
  publish(slot, linkTo(leaf));
  if (old > FULL) releaseLeaf(map, follow(old));
  return true;
}

// Changing bits. Each of these returns the number of starts erased.

static inline size_t changeLeaf(Leaf* leaf, Granules granules, Change change) {
  size_t erased = 0;
  for (size_t word = granules.from / WORD_BITS; word * WORD_BITS < granules.to; ++word) {
    Bits* bits = &bitsOf(leaf)[word];
    uint64_t mask = maskOf(granules, word);
    // `used` is cleared first. Otherwise the previous extent would look longer for a moment.
    publish(&bits->used, change == COVER ? bits->used | mask : bits->used & ~mask);
    if (change != ERASE || !(bits->starts & mask)) continue;
    erased += __builtin_popcountll(bits->starts & mask);
    publish(&bits->starts, bits->starts & ~mask);
  }
  return erased;
}

// Frees the leaf or node that a slot of this shift linked to.
static size_t release(PoolMap* map, uint64_t link, unsigned shift) {
  if (link <= FULL) return 0;
  size_t erased = 0;
  if (shift == LEAF_SHIFT) {
    Leaf* leaf = follow(link);
    erased = changeLeaf(leaf, (Granules){0, LEAF_BYTES >> leaf->granule_shift}, ERASE);
    releaseLeaf(map, leaf);
  } else {
    Node* node = follow(link);
    for (size_t i = 0; i < NODE_SLOTS; ++i) erased += release(map, node->slots[i], node->shift);
    memwalkMetadataFree(node, sizeof *node);
  }
  return erased;
}

static size_t changeNode(PoolMap* map, Node* node, Extent range, Change change) {
  size_t erased = 0;
  range.start = greater(range.start, firstOf(node));
  while (range.start < range.end && range.start <= lastOf(node)) {
    uint64_t* slot = slotFor(node, range.start);
    uint64_t link = *slot;
    Extent part = upTo(range, range.start | lowBits(node->shift));
    bool whole = sizeOf(part) >> node->shift;
    if (whole && (link <= FULL || change == ERASE)) {
      publish(slot, change == COVER ? FULL : EMPTY);
      erased += release(map, link, node->shift);
    } else if (link > FULL && node->shift == LEAF_SHIFT) {
      erased += changeLeaf(follow(link), granulesOf(follow(link), part), change);
    } else if (link > FULL) {
      erased += changeNode(map, follow(link), part, change);
    }
    range.start = part.end;
  }
  return erased;
}

static size_t changeRange(PoolMap* map, Extent range, Change change) {
  if (range.start >= range.end || !*map->root) return 0;
  uint64_t slot = locate(map, range.start).slot;
  if (slot > FULL && isInOneLeaf(range) && sizeOf(range) < LEAF_BYTES) {
    return changeLeaf(follow(slot), granulesOf(follow(slot), range), change);
  }
  return changeNode(map, follow(*map->root), range, change);
}

static bool prepareEdges(PoolMap* map, Extent range) {
  return memwalkMapPrepare(map, range.start) && memwalkMapPrepare(map, range.end);
}

static inline void setStart(Leaf* leaf, uint64_t address) {
  size_t granule = address % LEAF_BYTES >> leaf->granule_shift;
  Bits* bits = &bitsOf(leaf)[granule / WORD_BITS];
  publish(&bits->starts, bits->starts | UINT64_C(1) << granule % WORD_BITS);
}

static int insertAnywhere(PoolMap* map, Extent extent) {
  if (!isVacant(map, footprint(extent))) return EEXIST;
  if (!prepareEdges(map, extent)) return ENOMEM;
  setStart(follow(locate(map, extent.start).slot), extent.start);
  changeRange(map, extent, COVER);
  return 0;
}

static int insertInLeaf(Leaf* leaf, Extent extent) {
  Granules granules = granulesOf(leaf, extent);
  for (size_t word = granules.from / WORD_BITS; word * WORD_BITS < granules.to; ++word) {
    if (matches(bitsOf(leaf)[word], AT_TAKEN) & maskOf(granules, word)) return EEXIST;
  }
  setStart(leaf, extent.start);
  changeLeaf(leaf, granules, COVER);
  return 0;
}

int memwalkMapInsert(PoolMap* map, Extent extent) {
  uint64_t slot = locate(map, extent.start).slot;
  bool is_plain = slot > FULL && isWholeGranules(follow(slot), extent) && isInOneLeaf(extent);
  return is_plain ? insertInLeaf(follow(slot), extent) : insertAnywhere(map, extent);
}

bool memwalkMapSplit(PoolMap* map, uint64_t address) {
  if (!isCrossed(map, address)) return true;
  if (!memwalkMapPrepare(map, address)) return false;
  setStart(follow(locate(map, address).slot), address);
  return true;
}

bool memwalkMapCover(PoolMap* map, Extent range) {
  if (!prepareEdges(map, range)) return false;
  changeRange(map, range, COVER);
  return true;
}

bool memwalkMapUncover(PoolMap* map, Extent range) {
  if (!prepareEdges(map, range)) return false;
  changeRange(map, range, UNCOVER);
  return true;
}

size_t memwalkMapErase(PoolMap* map, Extent range) { return changeRange(map, range, ERASE); }

void memwalkMapRelease(PoolMap* map) {
  Node* root = follow(*map->root);
  publish(map->root, 0);
  if (root) release(map, linkTo(root), root->shift + NODE_BITS);
}
