// Traps after every instruction of some calls, and reads the metadata. Two bystanders lie on either
// side of the chunks that change, and must never be seen to change themselves.
#include <assert.h>
#include <memwalk/pool.h>
#include <signal.h>
#include <stdio.h>
#include <x86intrin.h>

#include "pool_reader.h"

enum { TRAP_FLAG = 0x100, BASE = 0x1000ff00 };  // near the end of a leaf

static const Extent BEFORE = {BASE - 32, BASE}, AFTER = {BASE + 0x30000, BASE + 0x30020};
static memwalk_pool* pool;
static long stops;

static void* at(uintptr_t offset) { return (void*)(BASE + offset); }
static bool same(Extent a, Extent b) { return a.start == b.start && a.end == b.end; }

static void readBooks(int signal) {
  Extents seen = readMap(((struct MemwalkPoolRecord*)pool)->chunks);
  assert(2 <= seen.count && seen.count <= 4);
  assert(same(seen.all[0], BEFORE) && same(seen.all[seen.count - 1], AFTER));
  ++stops;
}

int main(void) {
  pool = memwalk_pool_create("stepped");
  memwalk_pool_alloc(pool, (void*)(uintptr_t)BEFORE.start, BEFORE.end - BEFORE.start);
  memwalk_pool_alloc(pool, (void*)(uintptr_t)AFTER.start, AFTER.end - AFTER.start);
  sigaction(SIGTRAP, &(struct sigaction){.sa_handler = readBooks}, NULL);
  __writeeflags(__readeflags() | TRAP_FLAG);
  memwalk_pool_alloc(pool, at(0), 32);
  memwalk_pool_alloc(pool, at(32), 0x30000 - 32);
  memwalk_pool_resize(pool, at(32), 12);  // calls for a finer leaf
  memwalk_pool_move(pool, at(32), at(0x30000 - 12));
  memwalk_pool_free(pool, at(0));
  memwalk_pool_alloc(pool, at(0), 8);
  size_t freed = memwalk_pool_clear(pool, at(0), 0x30000);
  __writeeflags(__readeflags() & ~TRAP_FLAG);
  assert(freed == 2 && memwalk_pool_misuses(pool) == 0);
  printf("%ld\n", stops);
}
