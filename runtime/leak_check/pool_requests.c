// A request that Memcheck would report as an error, such as a second free, changes nothing.
#include "leak_check/pool_requests.h"

#include "leak_check/table.h"

static Key blockKey(uintptr_t start) { return (Key){MEMWALK_ANNOTATION_BLOCK, 0, start}; }
static Key poolKey(uintptr_t pool) { return (Key){MEMWALK_ANNOTATION_POOL, pool, 0}; }
static Key chunkKey(uintptr_t pool, uintptr_t start) {
  return (Key){MEMWALK_ANNOTATION_CHUNK, pool, start};
}

static void replace(Annotation* old, Key key, size_t bytes) {
  if (old == NULL) return;
  const uint32_t stack = old->stack;
  removeAnnotation(old);
  putAnnotation(key, bytes, stack);
}

static void freeBlocksWithin(Range range) {
  Annotation* block = findAnnotationFrom(blockKey(range.start));
  while (block != NULL && holds(range, startOf(block))) {
    const uintptr_t start = startOf(block);
    if (block->bytes <= range.start + range.bytes - start) removeAnnotation(block);
    block = findAnnotationFrom(blockKey(start + 1));
  }
}

static void freeChunk(uintptr_t pool, uintptr_t start) {
  enum { kAutoFree = 1 };
  Annotation* const chunk = findAnnotation(chunkKey(pool, start));
  const Annotation* const record = findAnnotation(poolKey(pool));
  if (chunk != NULL && record != NULL && (record->bytes & kAutoFree) != 0)
    freeBlocksWithin((Range){start, chunk->bytes});
  removeAnnotation(chunk);
}

// A chunk across an edge of `kept` is cut down to its part inside, as Valgrind's manual says.
static void trimPool(uintptr_t pool, Range kept) {
  Annotation* chunk = findAnnotationFrom(chunkKey(pool, 0));
  while (chunk != NULL) {
    const uintptr_t start = startOf(chunk);
    const uintptr_t from = start > kept.start ? start : kept.start;
    const uintptr_t to = least(start + chunk->bytes, kept.start + kept.bytes);
    if (from >= to && !holds(kept, start)) {
      removeAnnotation(chunk);
    } else if (to - from != chunk->bytes) {
      replace(chunk, chunkKey(pool, from), to - from);
    }
    chunk = start == UINTPTR_MAX ? NULL : findAnnotationFrom(chunkKey(pool, start + 1));
  }
}

static void movePool(uintptr_t from, uintptr_t to) {
  if (from == to) return;
  Annotation* const record = findAnnotation(poolKey(from));
  if (record != NULL) replace(record, poolKey(to), record->bytes);
  for (Annotation* chunk; (chunk = findAnnotationFrom(chunkKey(from, 0))) != NULL;)
    replace(chunk, chunkKey(to, startOf(chunk)), chunk->bytes);
}

static void resizeBlock(uintptr_t start, size_t from, size_t to) {
  Annotation* const block = findAnnotation(blockKey(start));
  if (block != NULL && block->bytes == from && to != 0) block->bytes = to;
}

uintptr_t servePoolRequest(const Request* request, uint32_t stack, uintptr_t defaultResult) {
  if (!lockAnnotations()) return defaultResult;
  const uintptr_t* const given = request->arguments;
  uintptr_t result = defaultResult;
  switch (request->number) {
    case MEMWALK_MALLOCLIKE_BLOCK:
      if (given[0] != 0) putAnnotation(blockKey(given[0]), given[1], stack);
      break;
    case MEMWALK_FREELIKE_BLOCK: removeAnnotation(findAnnotation(blockKey(given[0]))); break;
    case MEMWALK_RESIZEINPLACE_BLOCK: resizeBlock(given[0], given[1], given[2]); break;
    case MEMWALK_CREATE_MEMPOOL: putAnnotation(poolKey(given[0]), given[3], 0); break;
    case MEMWALK_DESTROY_MEMPOOL:
      trimPool(given[0], (Range){0});
      removeAnnotation(findAnnotation(poolKey(given[0])));
      break;
    case MEMWALK_MEMPOOL_ALLOC:
      if (given[1] != 0) putAnnotation(chunkKey(given[0], given[1]), given[2], stack);
      break;
    case MEMWALK_MEMPOOL_FREE: freeChunk(given[0], given[1]); break;
    case MEMWALK_MEMPOOL_TRIM: trimPool(given[0], (Range){given[1], given[2]}); break;
    case MEMWALK_MOVE_MEMPOOL: movePool(given[0], given[1]); break;
    case MEMWALK_MEMPOOL_CHANGE:
      replace(findAnnotation(chunkKey(given[0], given[1])), chunkKey(given[0], given[2]), given[3]);
      break;
    case MEMWALK_MEMPOOL_EXISTS: result = findAnnotation(poolKey(given[0])) != NULL; break;
    default: break;
  }
  unlockAnnotations();
  return result;
}
