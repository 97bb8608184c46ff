// Each call updates the pool's maps, and tells Memcheck and AddressSanitizer of the same change.
#include "pool_chunks.h"

#include <errno.h>

#include "pool_metadata.h"
#include "pool_misuse.h"

enum { ADDRESS_BITS = 64 };

static const char WRAPS[] = "the range wraps around";
static const char NO_CHUNK[] = "no chunk starts there";
static const char OVERLAPS[] = "it would overlap another chunk";

static inline bool enter(memwalk_pool* pool) {
  if (!pool || !pool->alive) return false;
  takeLock(&pool->lock);
  return true;
}

static inline int leave(memwalk_pool* pool, int result) {
  dropLock(&pool->lock);
  return result;
}

static bool wraps(uint64_t start, uint64_t size) {
  return greater(size, 1) > EVERYWHERE.end - start;
}

// A range that would wrap around runs to the end of memory.
static Extent rangeAt(const void* start, size_t size) {
  return (Extent){linkTo(start), linkTo(start) + lesser(size, EVERYWHERE.end - linkTo(start))};
}

static bool findChunk(memwalk_pool* pool, const void* start, Extent* chunk) {
  Extent first_byte = rangeAt(start, 1);
  return memwalkMapNext(&pool->chunks, &first_byte, chunk);
}

// From the first chunk that can start in the range to the end of the last one that does.
static Extent spanOfChunks(memwalk_pool* pool, Extent range) {
  uint64_t start = memwalkMapFind(&pool->chunks, range, AT_EDGE);
  return (Extent){start, start < range.end ? edgeFrom(&pool->chunks, range.end) : start};
}

// Whether a chunk would fit once those in `leaving` have gone.
static bool fits(memwalk_pool* pool, Extent chunk, Extent leaving) {
  Extent place = footprint(chunk);
  return isVacant(&pool->chunks, (Extent){place.start, lesser(place.end, leaving.start)}) &&
         isVacant(&pool->chunks, (Extent){greater(place.start, leaving.end), place.end});
}

// One chunk

__attribute__((noinline)) static int allocAndLeave(memwalk_pool* pool, uint64_t start,
                                                   size_t size) {
  if (wraps(start, size)) return leave(pool, memwalkMisuse(pool, EINVAL, "alloc", start, WRAPS));
  Extent extent = {start, start + size};
  int error = memwalkMapInsert(&pool->chunks, extent);
  if (error == EEXIST) memwalkMisuse(pool, error, "alloc", start, OVERLAPS);
  if (!error && pool->checker.active) memwalkCheckerAlloc(&pool->checker, extent);
  return leave(pool, error);
}

int memwalk_pool_alloc(memwalk_pool* pool, void* chunk, size_t size) {
  if (!enter(pool)) return EINVAL;
  // If the range wraps around, its end is below its start, which insertNearby rejects.
  Extent extent = {linkTo(chunk), (uintptr_t)chunk + size};
  if (!pool->checker.active && insertNearby(&pool->chunks, extent)) return leave(pool, 0);
  return allocAndLeave(pool, extent.start, size);
}

int memwalk_pool_free(memwalk_pool* pool, void* chunk) {
  if (!enter(pool)) return EINVAL;
  Extent extent;
  if (!findChunk(pool, chunk, &extent)) {
    memwalkCheckerBadFree(&pool->checker, linkTo(chunk));
    return leave(pool, memwalkMisuse(pool, ENOENT, "free", linkTo(chunk),
                                     "no chunk starts there; a double free?"));
  }
  if (pool->checker.active) memwalkCheckerFree(&pool->checker, extent);
  memwalkMapErase(&pool->chunks, footprint(extent));
  return leave(pool, 0);
}

// Replaces the chunk `old` by one of `size` bytes at `to`.
static int replace(memwalk_pool* pool, const char* call, Extent old, void* to, size_t size) {
  if (wraps(linkTo(to), size)) return memwalkMisuse(pool, EINVAL, call, linkTo(to), WRAPS);
  Extent now = rangeAt(to, size);
  if (!fits(pool, now, footprint(old)))
    return memwalkMisuse(pool, EEXIST, call, now.start, OVERLAPS);
  if (now.start == old.start) {
    bool done = now.end > old.end ? memwalkMapCover(&pool->chunks, (Extent){old.end, now.end})
                                  : memwalkMapUncover(&pool->chunks, (Extent){now.end, old.end});
    return done ? 0 : ENOMEM;
  }
  memwalkMapErase(&pool->chunks, footprint(old));
  return memwalkMapInsert(&pool->chunks, now);
}

int memwalk_pool_resize(memwalk_pool* pool, void* chunk, size_t size) {
  if (!enter(pool)) return EINVAL;
  Extent old;
  int error = findChunk(pool, chunk, &old)
                  ? replace(pool, "resize", old, chunk, size)
                  : memwalkMisuse(pool, ENOENT, "resize", linkTo(chunk), NO_CHUNK);
  if (!error && pool->checker.active) {
    Extent kept = rangeAt(chunk, lesser(size, sizeOf(old)));
    memwalkCheckerReshape(&pool->checker, old, rangeAt(chunk, size), kept);
  }
  return leave(pool, error);
}

int memwalk_pool_move(memwalk_pool* pool, void* from, void* to) {
  if (!enter(pool)) return EINVAL;
  Extent old;
  int error = findChunk(pool, from, &old)
                  ? replace(pool, "move", old, to, sizeOf(old))
                  : memwalkMisuse(pool, ENOENT, "move", linkTo(from), NO_CHUNK);
  if (!error && pool->checker.active) {
    Extent now = rangeAt(to, sizeOf(old));
    memwalkCheckerReshape(&pool->checker, old, now, now);
  }
  return leave(pool, error);
}

int memwalkChangeChunk(memwalk_pool* pool, void* from, void* to, size_t size) {
  if (!enter(pool)) return EINVAL;
  Extent old;
  int error = findChunk(pool, from, &old)
                  ? replace(pool, "change", old, to, size)
                  : memwalkMisuse(pool, ENOENT, "change", linkTo(from), NO_CHUNK);
  if (!error && pool->checker.active)
    memwalkCheckerChange(&pool->checker, old.start, rangeAt(to, size));
  return leave(pool, error);
}

// Many chunks

// Adds the chunks of `span` to `moved`, at their new addresses. Fails if one would not fit there.
static int planMove(memwalk_pool* pool, Extent span, uintptr_t distance, PoolMap* moved) {
  Extent chunk;
  for (Extent rest = span; memwalkMapNext(&pool->chunks, &rest, &chunk);) {
    uint64_t start = (uintptr_t)(chunk.start + distance);
    Extent now = {start, start + sizeOf(chunk)};
    if (wraps(start, sizeOf(chunk))) return memwalkMisuse(pool, EINVAL, "move", start, WRAPS);
    if (!fits(pool, now, span)) return memwalkMisuse(pool, EEXIST, "move", start, OVERLAPS);
    int error = memwalkMapInsert(moved, now);
    if (error) return error;
  }
  return 0;
}

static int carryOutMove(memwalk_pool* pool, Extent span, Extent target, PoolMap* moved) {
  if (pool->checker.active)
    memwalkCheckerMoveAll(&pool->checker, &pool->chunks, span, moved, target);
  memwalkMapErase(&pool->chunks, span);
  int error = 0;
  for (Extent chunk; !error && memwalkMapNext(moved, &target, &chunk);) {
    error = memwalkMapInsert(&pool->chunks, chunk);
  }
  return error;
}

int memwalk_pool_move_range(memwalk_pool* pool, void* from, void* to, size_t size) {
  if (!enter(pool)) return EINVAL;
  if (wraps(linkTo(from), size) || wraps(linkTo(to), size)) {
    return leave(pool, memwalkMisuse(pool, EINVAL, "move", linkTo(from), WRAPS));
  }
  Extent span = spanOfChunks(pool, rangeAt(from, size));
  uint64_t root = 0;
  PoolMap moved = {.root = &root};
  int error = planMove(pool, span, (uintptr_t)to - (uintptr_t)from, &moved);
  if (!error) error = carryOutMove(pool, span, rangeAt(to, span.end - linkTo(from)), &moved);
  memwalkMapRelease(&moved);
  return leave(pool, error);
}

static size_t clear(memwalk_pool* pool, const char* call, Extent range) {
  if (range.start == range.end) return 0;
  bool cuts_first = isCrossed(&pool->chunks, range.start);
  if (cuts_first || isCrossed(&pool->chunks, range.end)) {
    memwalkMisuse(pool, EINVAL, call, cuts_first ? range.start : range.end,
                  "the range cuts through a chunk");
  }
  Extent span = spanOfChunks(pool, range);
  if (pool->checker.active) memwalkCheckerFreeAll(&pool->checker, &pool->chunks, span);
  return memwalkMapErase(&pool->chunks, span);
}

size_t memwalk_pool_clear(memwalk_pool* pool, void* start, size_t size) {
  if (!enter(pool)) return 0;
  size_t freed = clear(pool, "clear", rangeAt(start, size));
  dropLock(&pool->lock);
  return freed;
}

// This avoids Valgrind's own TRIM request, which gets chunks at the edges wrong and can abort.
static void trimInCheckers(memwalk_pool* pool, Extent kept) {
  Extent chunk;
  for (Extent rest = EVERYWHERE; memwalkMapNext(&pool->chunks, &rest, &chunk);) {
    Extent part = {greater(chunk.start, kept.start), lesser(chunk.end, kept.end)};
    if (part.start >= lesser(footprint(chunk).end, kept.end)) {
      memwalkCheckerFree(&pool->checker, chunk);
    } else if (sizeOf(part) < sizeOf(chunk)) {
      memwalkCheckerReshape(&pool->checker, chunk, part, part);
    }
  }
}

static size_t trim(memwalk_pool* pool, Extent kept) {
  if (kept.start == kept.end) return clear(pool, "trim", EVERYWHERE);
  PoolMap* chunks = &pool->chunks;
  bool cuts_first = isCrossed(chunks, kept.start);
  if (cuts_first && !memwalkMapPrepare(chunks, kept.start)) return 0;
  if (isCrossed(chunks, kept.end) && !memwalkMapPrepare(chunks, kept.end)) return 0;
  if (pool->checker.active) trimInCheckers(pool, kept);
  memwalkMapSplit(chunks, kept.start);
  size_t freed = memwalkMapErase(chunks, (Extent){EVERYWHERE.start, kept.start}) - cuts_first;
  return freed + memwalkMapErase(chunks, (Extent){kept.end, EVERYWHERE.end});
}

size_t memwalk_pool_trim(memwalk_pool* pool, void* start, size_t size) {
  if (!enter(pool)) return 0;
  size_t freed = trim(pool, rangeAt(start, size));
  dropLock(&pool->lock);
  return freed;
}

// The memory between chunks

static int setGaps(memwalk_pool* pool, Extent range, Access access) {
  if (pool->checker.active) memwalkCheckerSetGaps(&pool->checker, &pool->chunks, range, access);
  return 0;
}

static int expose(memwalk_pool* pool, Extent range) { return setGaps(pool, range, INITIALISED); }
static int hide(memwalk_pool* pool, Extent range) { return setGaps(pool, range, HIDDEN); }

static int declare(memwalk_pool* pool, Extent range) {
  int error = memwalkMapInsert(&pool->ranges, range);
  if (error == EEXIST)
    memwalkMisuse(pool, error, "declare", range.start, "it overlaps a declared range");
  return error ? error : hide(pool, range);
}

static int withdraw(memwalk_pool* pool, Extent range) {
  if (!memwalkMapSplit(&pool->ranges, range.start) || !memwalkMapSplit(&pool->ranges, range.end))
    return ENOMEM;
  clear(pool, "withdraw", range);
  memwalkMapErase(&pool->ranges, range);
  return setGaps(pool, range, pool->checker.zeroed ? INITIALISED : UNINITIALISED);
}

static int onRange(memwalk_pool* pool, const char* call, int (*action)(memwalk_pool*, Extent),
                   void* start, size_t size) {
  if (!enter(pool)) return EINVAL;
  if (wraps(linkTo(start), size))
    return leave(pool, memwalkMisuse(pool, EINVAL, call, linkTo(start), WRAPS));
  return leave(pool, size > 0 ? action(pool, rangeAt(start, size)) : 0);
}

int memwalk_pool_declare(memwalk_pool* pool, void* start, size_t size) {
  return onRange(pool, "declare", declare, start, size);
}

int memwalk_pool_withdraw(memwalk_pool* pool, void* start, size_t size) {
  return onRange(pool, "withdraw", withdraw, start, size);
}

int memwalk_pool_expose(memwalk_pool* pool, void* start, size_t size) {
  return onRange(pool, "expose", expose, start, size);
}

int memwalk_pool_hide(memwalk_pool* pool, void* start, size_t size) {
  return onRange(pool, "hide", hide, start, size);
}

// The pool as a whole

int memwalk_pool_set_encoding(memwalk_pool* pool, const void* base, unsigned shift,
                              uint64_t tagMask, size_t wordSize) {
  if (!enter(pool)) return EINVAL;
  if (shift >= ADDRESS_BITS || (wordSize != sizeof(uint32_t) && wordSize != sizeof(uint64_t))) {
    const char* problem = "words have 4 or 8 bytes, and shifts are below 64";
    return leave(pool, memwalkMisuse(pool, EINVAL, "set_encoding", linkTo(base), problem));
  }
  struct MemwalkPoolEncoding* encoding = &pool->record.encoding;
  encoding->shift = shift;
  encoding->tag_mask = tagMask;
  publish(&encoding->inverted_base, ~linkTo(base));
  encoding->word_size = wordSize;
  return leave(pool, 0);
}

size_t memwalk_pool_misuses(memwalk_pool* pool) {
  if (!enter(pool)) return 0;
  size_t misuses = pool->record.misuses;
  dropLock(&pool->lock);
  return misuses;
}
