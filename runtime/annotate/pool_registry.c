#include "pool_registry.h"

#include <pthread.h>

#include "pool_metadata.h"

enum {
  KNOWN_FLAGS = MEMWALK_POOL_ZEROED | MEMWALK_POOL_COLLECTED | MEMWALK_POOL_QUIET,
  EARLIEST_CONSTRUCTOR = 101,
};

PoolLock memwalkPoolsLock;
static uint64_t* newest_link;  // in the registry

static void forEachInnerLock(void (*action)(PoolLock*)) {
  memwalk_pool* pool = newest_link ? follow(*newest_link) : NULL;
  for (; pool; pool = follow(pool->record.next)) action(&pool->lock);
  action(&memwalkMetadataLock);
}

static void takeAllLocks(void) {
  takeLock(&memwalkPoolsLock);
  forEachInnerLock(takeLock);
}

static void dropAllLocks(void) {
  forEachInnerLock(dropLock);
  dropLock(&memwalkPoolsLock);
}

// For a forked child. One of the threads that fork did not copy may have been partway through
// taking the lock.
static void resetLock(PoolLock* lock) { *lock = (PoolLock){0}; }

static void resetAllLocks(void) {
  forEachInnerLock(resetLock);
  resetLock(&memwalkPoolsLock);
}

// Prepare handlers run in reverse order of registration. Ours is registered first and so runs last,
// after an allocator has taken its own locks.
__attribute__((constructor(EARLIEST_CONSTRUCTOR))) static void prepareForFork(void) {
  pthread_atfork(takeAllLocks, dropAllLocks, resetAllLocks);
}

static void fillRecord(struct MemwalkPoolRecord* record, PoolOptions options) {
  for (size_t i = 0; options.name && i < sizeof record->name - 1 && options.name[i]; ++i) {
    record->name[i] = options.name[i];
  }
  record->red_zone = options.red_zone;
  if (options.flags & MEMWALK_POOL_ZEROED) record->flags |= MEMWALK_POOL_RECORD_ZEROED;
  if (options.flags & MEMWALK_POOL_COLLECTED) record->flags |= MEMWALK_POOL_RECORD_COLLECTED;
}

static void addToRegistry(memwalk_pool* pool) {
  newest_link = &memwalkMetadataRegistry()->pools;
  memwalk_pool* older = follow(*newest_link);
  if (older) older->link = &pool->record.next;
  pool->record.next = linkTo(older);
  pool->link = newest_link;
  publish(pool->link, linkTo(pool));
}

static void removeFromRegistry(memwalk_pool* pool) {
  memwalk_pool* older = follow(pool->record.next);
  if (older) older->link = pool->link;
  publish(pool->link, linkTo(older));
}

memwalk_pool* memwalkOpenPool(PoolOptions options) {
  memwalk_pool* pool = memwalkMetadataAlloc(sizeof *pool);
  if (!pool) return NULL;
  fillRecord(&pool->record, options);
  pool->alive = true;
  pool->quiet = options.flags & MEMWALK_POOL_QUIET;
  pool->chunks.root = &pool->record.chunks;
  pool->ranges.root = &pool->record.ranges;
  memwalkCheckerOpen(&pool->checker, options.valgrind_key ? *options.valgrind_key : (uintptr_t)pool,
                     options.red_zone, options.flags & MEMWALK_POOL_ZEROED, options.valgrind_flags);
  addToRegistry(pool);
  return pool;
}

void memwalkClosePool(memwalk_pool* pool) {
  if (!pool->alive) return;
  removeFromRegistry(pool);
  Extent range;
  for (Extent rest = EVERYWHERE;
       pool->checker.active && nextRun(&pool->ranges, &rest, true, &range);) {
    memwalk_pool_withdraw(pool, follow(range.start), sizeOf(range));
  }
  pool->alive = false;
  memwalkCheckerClose(&pool->checker);
  memwalkMapRelease(&pool->chunks);
  memwalkMapRelease(&pool->ranges);
  memwalkMetadataFree(pool, sizeof *pool);
}

memwalk_pool* memwalk_pool_create(const char* name) { return memwalk_pool_create_with(name, 0, 0); }

memwalk_pool* memwalk_pool_create_with(const char* name, size_t redZone, unsigned flags) {
  if (flags & ~KNOWN_FLAGS) return NULL;
  takeLock(&memwalkPoolsLock);
  memwalk_pool* pool =
      memwalkOpenPool((PoolOptions){.name = name, .red_zone = redZone, .flags = flags});
  dropLock(&memwalkPoolsLock);
  return pool;
}

void memwalk_pool_destroy(memwalk_pool* pool) {
  if (!pool) return;
  takeLock(&memwalkPoolsLock);
  memwalkClosePool(pool);
  dropLock(&memwalkPoolsLock);
}
