#include "pool_metadata.h"

#include <errno.h>
#include <sys/mman.h>

enum {
  GUARD_BYTES = 4096,
  FIRST_MAPPING_BYTES = 256 << 10,
  LARGEST_MAPPING_BYTES = 64 << 20,
  CACHE_LINE = 64,                                  // two pools never share one
  PAGE_SIZES = MEMWALK_POOL_MAX_GRANULE_SHIFT + 3,  // each kind of leaf, a node and a pool
};

typedef struct {
  size_t size;
  uint64_t first;
} FreeList;

PoolLock memwalkMetadataLock;
static struct MemwalkPoolRegistry* registry;
static struct MemwalkPoolMapping* newest;
static size_t used_bytes;  // in the newest mapping
static FreeList free_lists[PAGE_SIZES];

static size_t roundToCacheLines(size_t size) {
  return (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

void* memwalkMapAnonymous(size_t size, int protection) {
  int saved = errno;
  void* start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  errno = saved;
  return start == MAP_FAILED ? NULL : start;
}

static void* mapBetweenGuards(size_t size) {
  char* outer = memwalkMapAnonymous(size + 2 * GUARD_BYTES, PROT_NONE);
  if (!outer) return NULL;
  int saved = errno;
  if (mprotect(outer + GUARD_BYTES, size, PROT_READ | PROT_WRITE) == 0) return outer + GUARD_BYTES;
  munmap(outer, size + 2 * GUARD_BYTES);
  errno = saved;
  return NULL;
}

static bool addMapping(void) {
  size_t size = newest ? newest->size : FIRST_MAPPING_BYTES;
  if (newest && size < LARGEST_MAPPING_BYTES) size *= 2;
  struct MemwalkPoolMapping* mapping = mapBetweenGuards(size);
  if (!mapping) return false;
  *mapping = (struct MemwalkPoolMapping){.self = linkTo(mapping), .size = size};
  if (newest) {
    publish(&newest->next, linkTo(mapping));
  } else {
    registry = (struct MemwalkPoolRegistry*)mapping;
    registry->version = MEMWALK_POOL_LAYOUT_VERSION;
    publish(&registry->magic, MEMWALK_POOL_MAGIC);
  }
  newest = mapping;
  used_bytes = roundToCacheLines(sizeof *registry);
  return true;
}

static void* allocUnused(size_t size) {
  if ((!newest || newest->size - used_bytes < size) && !addMapping()) return NULL;
  void* page = (char*)newest + used_bytes;
  used_bytes += roundToCacheLines(size);
  return page;
}

static FreeList* freeListFor(size_t size) {
  FreeList* list = free_lists;
  while (list->size != size && list->size != 0) ++list;
  list->size = size;
  return list;
}

void* memwalkMetadataAlloc(size_t size) {
  takeLock(&memwalkMetadataLock);
  FreeList* list = freeListFor(size);
  uint64_t* reused = follow(list->first);
  void* page = reused ? reused : allocUnused(size);
  if (reused) list->first = *reused;
  dropLock(&memwalkMetadataLock);
  // This avoids memset. A program's ThreadSanitizer would see that call, but not the lock that
  // makes it safe, and report a race.
  for (size_t i = 0; reused && i < roundToCacheLines(size) / sizeof *reused; ++i)
    publish(&reused[i], 0);
  return page;
}

void memwalkMetadataFree(void* page, size_t size) {
  takeLock(&memwalkMetadataLock);
  FreeList* list = freeListFor(size);
  publish(page, list->first);
  list->first = linkTo(page);
  dropLock(&memwalkMetadataLock);
}

struct MemwalkPoolRegistry* memwalkMetadataRegistry(void) {
  return registry;
}
