// The blocks that are kept on purpose, as a hash set of their addresses, which memwalk reads. Other
// leak checkers see the set as a root that points to those blocks.
#undef MEMWALK_DISABLE  // it applies to callers, not to the library itself
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

#include "layout/teardown.h"
#include "memwalk/teardown.h"
#include "teardown_memory.h"

enum { kFewestSlots = 256 };

typedef struct {
  struct MemwalkKeptTable header;  // the number of slots is a power of two
  uint64_t slots[];
} Table;

// Volatile, as its only reader is outside the process.
static volatile struct MemwalkKeptAnchor anchor __attribute__((aligned(MEMWALK_KEPT_ALIGNMENT))) = {
    MEMWALK_KEPT_MAGIC, 0, MEMWALK_KEPT_VERSION, 0};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Table* table;
static size_t marked;
static size_t filled;  // slots that are marked or removed

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void guardForks(void) { pthread_atfork(lock, unlock, unlock); }

static size_t bytesFor(size_t slots) { return sizeof(Table) + slots * sizeof(uint64_t); }
static bool isAddress(uint64_t slot) { return slot > MEMWALK_KEPT_REMOVED; }

// The slot that has `address`, or the empty one where it belongs.
static uint64_t* slotFor(Table* in, uint64_t address) {
  const uint64_t kGoldenRatio = UINT64_C(0x9e3779b97f4a7c15);
  for (size_t i = (size_t)(address * kGoldenRatio >> 32);; ++i) {
    uint64_t* slot = &in->slots[i & (in->header.slots - 1)];
    if (*slot == address || *slot == MEMWALK_KEPT_EMPTY) return slot;
  }
}

// Leaves at most a quarter of the slots filled.
static bool rebuild(void) {
  size_t slots = kFewestSlots;
  while (slots / 4 < marked) slots *= 2;
  Table* fresh = slots < SIZE_MAX / sizeof(uint64_t) ? mapRoots(bytesFor(slots)) : NULL;
  if (!fresh) return false;
  fresh->header.slots = slots;
  for (size_t i = 0; table && i < table->header.slots; ++i) {
    if (isAddress(table->slots[i])) *slotFor(fresh, table->slots[i]) = table->slots[i];
  }
  __atomic_signal_fence(__ATOMIC_RELEASE);
  anchor.self = (uintptr_t)&anchor;
  anchor.table = (uintptr_t)fresh;
  if (table) unmapRoots(table, bytesFor(table->header.slots));
  table = fresh;
  filled = marked;
  return true;
}

int memwalk_keep(const void* block) {
  const uint64_t address = (uintptr_t)block;
  if (!isAddress(address)) return EINVAL;
  lock();
  const bool fits = (table && filled < table->header.slots / 2) || rebuild();
  uint64_t* slot = fits ? slotFor(table, address) : NULL;
  if (slot && *slot != address) {
    *slot = address;
    ++marked;
    ++filled;
  }
  unlock();
  return fits ? 0 : ENOMEM;
}

int memwalk_unkeep(const void* block) {
  const uint64_t address = (uintptr_t)block;
  lock();
  uint64_t* slot = table ? slotFor(table, address) : NULL;
  const bool found = slot && isAddress(*slot);
  if (found) {
    *slot = MEMWALK_KEPT_REMOVED;
    --marked;
  }
  unlock();
  return found ? 0 : ENOENT;
}
