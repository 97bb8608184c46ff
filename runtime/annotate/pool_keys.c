// Finds pools by a key that the program chooses, as Valgrind's client requests do.
#include <errno.h>
#include <memwalk/valgrind.h>
#include <string.h>

#include "pool_chunks.h"
#include "pool_misuse.h"
#include "pool_registry.h"

enum { BUCKETS = 1021 };  // a prime, as keys are aligned addresses

static memwalk_pool* buckets[BUCKETS];

// The link that points to the pool with this key. If there is none, the null link at the end of its
// bucket.
static memwalk_pool** linkFor(uintptr_t key) {
  memwalk_pool** link = &buckets[key % BUCKETS];
  while (*link && (*link)->checker.inverted_key != ~key) link = &(*link)->next_in_bucket;
  return link;
}

static memwalk_pool* removeKey(uintptr_t key) {
  memwalk_pool** link = linkFor(key);
  memwalk_pool* pool = *link;
  if (!pool) return NULL;
  *link = pool->next_in_bucket;
  pool->next_in_bucket = NULL;
  return pool;
}

// Valgrind would abort on a second pool with one key.
static bool checkKeyIsFree(uintptr_t key, const char* call) {
  memwalk_pool* owner = *linkFor(key);
  if (!owner) return true;
  takeLock(&owner->lock);
  memwalkMisuse(owner, EEXIST, call, key, "a pool has that key already");
  dropLock(&owner->lock);
  return false;
}

void memwalk_valgrind_create(uintptr_t key, const char* place, size_t redZone, int zeroed,
                             unsigned flags) {
  const char* slash = strrchr(place, '/');
  PoolOptions options = {.name = slash ? slash + 1 : place,
                         .red_zone = redZone,
                         .flags = zeroed ? MEMWALK_POOL_ZEROED : 0,
                         .valgrind_key = &key,
                         .valgrind_flags = flags};
  takeLock(&memwalkPoolsLock);
  if (checkKeyIsFree(key, "create")) *linkFor(key) = memwalkOpenPool(options);
  dropLock(&memwalkPoolsLock);
}

void memwalk_valgrind_destroy(uintptr_t key) {
  takeLock(&memwalkPoolsLock);
  memwalk_pool* pool = removeKey(key);
  if (pool) memwalkClosePool(pool);
  dropLock(&memwalkPoolsLock);
}

void memwalk_valgrind_rekey(uintptr_t from, uintptr_t to) {
  takeLock(&memwalkPoolsLock);
  memwalk_pool* pool = from != to && checkKeyIsFree(to, "move") ? removeKey(from) : NULL;
  if (pool) {
    takeLock(&pool->lock);
    memwalkCheckerRename(&pool->checker, to);
    dropLock(&pool->lock);
    *linkFor(to) = pool;
  }
  dropLock(&memwalkPoolsLock);
}

memwalk_pool* memwalk_valgrind_pool(uintptr_t key) {
  takeLock(&memwalkPoolsLock);
  memwalk_pool* pool = *linkFor(key);
  dropLock(&memwalkPoolsLock);
  return pool;
}

void memwalk_valgrind_change(memwalk_pool* pool, void* from, void* to, size_t size) {
  memwalkChangeChunk(pool, from, to, size);
}

void memwalk_valgrind_unpoison(uintptr_t start, size_t size) {
  memwalkUnpoison((Extent){start, (uint64_t)start + size});
}
