#include "preload/blocks.h"

#include "preload/store.h"

// There are three shadows, with one cell for each 8, 16 or 32 bytes. A block goes in the coarsest
// one in which it cannot share a cell with another block. With glibc that is always the same
// shadow.
enum { kFinestShift = 3, kCoarsestShift = 5, kShadows = kCoarsestShift - kFinestShift + 1 };
enum { kAlignment = 1 << kFinestShift };
enum {
  kLeafBits = 16,
  kBranchBits = 15,
  kRootBits = BY_WORD_SIZE(47, 32) - kBranchBits - kLeafBits
};

enum {
  kEighthAt = MEMWALK_CELL_STACK_BITS,
  kSizeAt = kEighthAt + MEMWALK_CELL_EIGHTH_BITS,
  kTimeAt = kSizeAt + MEMWALK_CELL_SIZE_BITS,
  kFreedSiteAt = kSizeAt + MEMWALK_FREED_STACK_BITS,
  kFreedMarkAt = kFreedSiteAt + MEMWALK_FREED_SITE_BITS,
};

typedef uint64_t Cell __attribute__((aligned(8)));

typedef struct {
  Cell* leaves[kShadows][1 << kBranchBits];
} Branch;

static Branch** root;
static unsigned finestNeeded;

bool startBlocks(size_t spacing) {
  finestNeeded = spacing > kAlignment ? __builtin_ctz(spacing) : kFinestShift;
  root = allocateScratch(sizeof(Branch*) << kRootBits);
  return root != NULL;
}

static INLINE size_t placeInRoot(uintptr_t block) { return block >> (kBranchBits + kLeafBits); }

static INLINE Cell** leafIn(Branch* branch, uintptr_t block, unsigned shift) {
  return &branch->leaves[kCoarsestShift - shift][(block >> kLeafBits) % (1 << kBranchBits)];
}

static INLINE Cell* findCell(uintptr_t block, unsigned shift) {
  Branch* const branch = LOAD(root[placeInRoot(block)]);
  Cell* const leaf = branch != NULL ? LOAD(*leafIn(branch, block, shift)) : NULL;
  return leaf != NULL ? leaf + (block % (1 << kLeafBits) >> shift) : NULL;
}

static COLD Cell* addLeaf(uintptr_t block, unsigned shift) {
  if (!lockStore()) return NULL;
  Branch** const branch = &root[placeInRoot(block)];
  if (*branch == NULL) PUBLISH(*branch, allocateScratch(sizeof(Branch)));
  if (*branch != NULL && *leafIn(*branch, block, shift) == NULL) {
    // One extra cell, because a large block in the last cell keeps its size in the next.
    const uint32_t cells = (1 << (kLeafBits - shift)) + 1;
    const uint64_t start = block >> kLeafBits << kLeafBits;
    Chunk* const chunk = addChunk(MEMWALK_BLOCKS, ~start, shift, cells, cells * sizeof(Cell));
    if (chunk != NULL) PUBLISH(*leafIn(*branch, block, shift), (Cell*)(chunk + 1));
  }
  unlockStore();
  return findCell(block, shift);
}

static INLINE bool canHaveCell(uintptr_t block) {
  return block % kAlignment == 0 && placeInRoot(block) < 1 << kRootBits;
}

static INLINE uint32_t eighthOf(uintptr_t block, unsigned shift) {
  return (block & ((1 << shift) - 1)) / kAlignment;
}

static INLINE uint32_t fieldOf(Cell cell, int at, int bits) {
  return cell >> at & ((1 << bits) - 1);
}

static INLINE Cell freedCell(uint32_t eighth, uint32_t stack, uint32_t site) {
  if (UNLIKELY(stack >> MEMWALK_FREED_STACK_BITS != 0)) stack = 0;
  if (UNLIKELY(site >> MEMWALK_FREED_SITE_BITS != 0)) site = 0;
  return (Cell)eighth << kEighthAt | (Cell)stack << kSizeAt | (Cell)site << kFreedSiteAt |
         (Cell)1 << kFreedMarkAt;
}

static INLINE BlockRecord takeAt(Cell* place, uintptr_t block, unsigned shift, uint32_t site) {
  const Cell cell = place != NULL ? LOAD(*place) : 0;
  BlockRecord record = {fieldOf(cell, 0, MEMWALK_CELL_STACK_BITS), cell >> kTimeAt,
                        fieldOf(cell, kSizeAt, MEMWALK_CELL_SIZE_BITS)};
  if (UNLIKELY(record.stack == 0 ||
               fieldOf(cell, kEighthAt, MEMWALK_CELL_EIGHTH_BITS) != eighthOf(block, shift))) {
    return (BlockRecord){0};
  }
  if (UNLIKELY(record.bytes == MEMWALK_CELL_LARGE))
    record.bytes = place[1] >> MEMWALK_CELL_STACK_BITS;
  PUBLISH(*place, freedCell(eighthOf(block, shift), record.stack, site));
  return record;
}

INLINE BlockRecord takeRecord(uintptr_t block, uint32_t site) {
  if (UNLIKELY(!canHaveCell(block))) return (BlockRecord){0};
  BlockRecord record = takeAt(findCell(block, kCoarsestShift), block, kCoarsestShift, site);
  for (unsigned shift = kCoarsestShift - 1; record.stack == 0 && shift >= finestNeeded; --shift)
    record = takeAt(findCell(block, shift), block, shift, site);
  return record;
}

static INLINE bool putAt(Cell* cell, uintptr_t block, unsigned shift, BlockRecord record) {
  if (UNLIKELY(cell == NULL) && (cell = addLeaf(block, shift)) == NULL) return false;
  if (UNLIKELY(record.bytes >= MEMWALK_CELL_LARGE))
    PUBLISH(cell[1], (Cell)record.bytes << MEMWALK_CELL_STACK_BITS);
  PUBLISH(*cell, record.stack | (Cell)eighthOf(block, shift) << kEighthAt |
                     (Cell)least(record.bytes, MEMWALK_CELL_LARGE) << kSizeAt |
                     (Cell)record.time << kTimeAt);
  return true;
}

INLINE bool putRecord(uintptr_t block, BlockRecord record, BlockRecord* displaced) {
  if (UNLIKELY(!canHaveCell(block))) return false;
  if (LIKELY(finestNeeded == kCoarsestShift)) {
    Cell* const cell = findCell(block, kCoarsestShift);
    if (cell != NULL && UNLIKELY(fieldOf(LOAD(*cell), 0, MEMWALK_CELL_STACK_BITS) != 0))
      *displaced = takeAt(cell, block, kCoarsestShift, 0);
    return putAt(cell, block, kCoarsestShift, record);
  }
  *displaced = takeRecord(block, 0);
  unsigned shift = kCoarsestShift;
  while (shift > finestNeeded && record.bytes <= (1U << shift) - kAlignment) --shift;
  return putAt(findCell(block, shift), block, shift, record);
}
