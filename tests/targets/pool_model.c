// Makes random calls on a pool and on a simple model of one, and fails where they differ. The maps
// are read as memwalk reads them, by layout/pool.h alone. Arguments: a seed, and a number of steps.
//
// With a third argument the chunks lie in real memory, and a checker's idea of it is compared too.
#include <errno.h>
#include <inttypes.h>
#include <memwalk/pool.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/memcheck.h>

#include "pool_reader.h"

__attribute__((weak)) int __asan_address_is_poisoned(const volatile void*);

enum { STEPS_PER_POOL = 150, REAL_BYTES = 1 << 18 };

static memwalk_pool* pool;
static Extents chunks, ranges;  // in order
static size_t misuses;
static uint64_t base, width, grain;  // where this pool's addresses are drawn from
static uint64_t state;
static long step;

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "step %ld, line %d: %s\n", step, __LINE__, #condition), exit(1)

static uint64_t below(uint64_t limit) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state ^ state >> 32) % limit;
}

static void* at(uint64_t address) { return (void*)(uintptr_t)address; }
static uint64_t reach(Extent e) { return e.end > e.start ? e.end : e.start + 1; }
static bool overlap(Extent a, Extent b) { return a.start < reach(b) && b.start < reach(a); }
static bool crosses(Extent e, uint64_t address) { return e.start < address && address < e.end; }
static bool startsIn(Extent e, Extent range) {
  return range.start <= e.start && e.start < range.end;
}

// Often at or beside the edge of a chunk, a leaf or a node.
static uint64_t anyAddress(void) {
  uint64_t address = base + below(width) / grain * grain;
  if (below(4) == 0) address &= ~(uint64_t)0 << 8 * (1 + below(3));
  if (chunks.count > 0 && below(2)) {
    Extent chunk = chunks.all[below(chunks.count)];
    address = below(2) ? chunk.start : chunk.end;
  }
  if (below(4) == 0) address += (below(5) - 2) * grain;
  return address - base < width ? address : base;
}

static uint64_t anySize(uint64_t start) {
  uint64_t other = anyAddress();
  if (below(6) == 0 && other > start) return other - start;
  uint64_t size = below((uint64_t)1 << below(below(4) ? 10 : 40)) / grain * grain;
  return size <= base + width - start ? size : 0;
}

static uint64_t anyChunk(void) {
  return chunks.count > 0 && below(8) ? chunks.all[below(chunks.count)].start : anyAddress();
}

static bool add(Extents* set, Extent extent) {
  size_t place = 0;
  for (size_t i = 0; i < set->count; ++i) {
    if (overlap(set->all[i], extent)) return false;
    place += set->all[i].start < extent.start;
  }
  memmove(&set->all[place + 1], &set->all[place], (set->count++ - place) * sizeof extent);
  set->all[place] = extent;
  return true;
}

// Takes out what starts in the range.
static Extents take(Extents* set, Extent range) {
  Extents taken = {0}, left = {0};
  for (size_t i = 0; i < set->count; ++i)
    add(startsIn(set->all[i], range) ? &taken : &left, set->all[i]);
  *set = left;
  return taken;
}

static Extents cutTo(const Extents* set, Extent range) {
  Extents parts = {0};
  for (size_t i = 0; i < set->count && range.start < range.end; ++i) {
    Extent e = set->all[i];
    if (!overlap(e, range)) continue;
    add(&parts, (Extent){e.start > range.start ? e.start : range.start,
                         e.end < range.end ? e.end : range.end});
  }
  return parts;
}

static int misuse(int error) { return ++misuses, error; }

static size_t modelClear(Extent range) {
  bool cuts = false;
  for (size_t i = 0; i < chunks.count && range.start < range.end; ++i) {
    cuts |= crosses(chunks.all[i], range.start) || crosses(chunks.all[i], range.end);
  }
  misuses += cuts;
  return take(&chunks, range).count;
}

// `size` is null to keep each chunk's own.
static int modelMove(Extent range, uint64_t to, const uint64_t* size, bool needsChunk) {
  Extents after = chunks;
  Extents moving = take(&after, range);
  if (needsChunk && moving.count == 0) return misuse(ENOENT);
  for (size_t i = 0; i < moving.count; ++i) {
    uint64_t start = moving.all[i].start - range.start + to;
    uint64_t bytes = size ? *size : moving.all[i].end - moving.all[i].start;
    if (!add(&after, (Extent){start, start + bytes})) return misuse(EEXIST);
  }
  chunks = after;
  return 0;
}

static void modelWithdraw(Extent range) {
  if (range.start == range.end) return;
  modelClear(range);
  Extents above = cutTo(&ranges, (Extent){range.end, UINT64_MAX});
  ranges = cutTo(&ranges, (Extent){0, range.start});
  for (size_t i = 0; i < above.count; ++i) add(&ranges, above.all[i]);
}

static bool staysInside(Extent range, uint64_t to) {
  uint64_t end = range.end;
  for (size_t i = 0; i < chunks.count; ++i) {
    if (startsIn(chunks.all[i], range) && chunks.all[i].end > end) end = chunks.all[i].end;
  }
  return end - range.start <= base + width - to;
}

static void callAtRandom(void) {
  uint64_t start = anyAddress(), size = anySize(start), chunk = anyChunk(), to = anyAddress();
  Extent range = {start, start + size}, one = {chunk, chunk + 1};
  size_t before = chunks.count;
  switch (below(20)) {
    case 0:
    case 1:
      CHECK(memwalk_pool_free(pool, at(chunk)) == (take(&chunks, one).count ? 0 : misuse(ENOENT)));
      break;
    case 2:
    case 3:
      size = anySize(chunk);
      CHECK(memwalk_pool_resize(pool, at(chunk), size) == modelMove(one, chunk, &size, true));
      break;
    case 4:
      if (!staysInside(one, to)) break;
      CHECK(memwalk_pool_move(pool, at(chunk), at(to)) == modelMove(one, to, NULL, true));
      break;
    case 5:
    case 6:
      if (!staysInside(range, to)) break;
      CHECK(memwalk_pool_move_range(pool, at(start), at(to), size) ==
            modelMove(range, to, NULL, false));
      break;
    case 7: CHECK(memwalk_pool_clear(pool, at(start), size) == modelClear(range)); break;
    case 8:
      if (below(3)) break;
      chunks = cutTo(&chunks, range);
      CHECK(memwalk_pool_trim(pool, at(start), size) == before - chunks.count);
      break;
    case 9:
      CHECK(memwalk_pool_declare(pool, at(start), size) ==
            (size == 0 || add(&ranges, range) ? 0 : misuse(EEXIST)));
      break;
    case 10:
      modelWithdraw(range);
      CHECK(memwalk_pool_withdraw(pool, at(start), size) == 0);
      break;
    default:
      CHECK(memwalk_pool_alloc(pool, at(start), size) ==
            (add(&chunks, range) ? 0 : misuse(EEXIST)));
  }
}

static bool same(const Extents* a, const Extents* b) {
  return a->count == b->count && memcmp(a->all, b->all, a->count * sizeof(Extent)) == 0;
}

static void compareBooks(void) {
  const struct MemwalkPoolRecord* record = (const void*)pool;
  Extents read_chunks = readMap(record->chunks), read_ranges = readMap(record->ranges);
  CHECK(same(&read_chunks, &chunks));
  CHECK(same(&read_ranges, &ranges));
  CHECK(memwalk_pool_misuses(pool) == misuses);
}

static bool isAccessible(uint64_t address) {
  if (__asan_address_is_poisoned) return !__asan_address_is_poisoned(at(address));
  char bits;
  return VALGRIND_GET_VBITS(at(address), &bits, 1) == 1;
}

static bool covers(const Extents* set, uint64_t address) {
  for (size_t i = 0; i < set->count; ++i) {
    if (set->all[i].start <= address && address < set->all[i].end) return true;
  }
  return false;
}

static void compareChecker(void) {
  for (size_t i = 0; i < chunks.count; ++i) {
    Extent chunk = chunks.all[i];
    CHECK(chunk.start == chunk.end || (isAccessible(chunk.start) && isAccessible(chunk.end - 1)));
  }
  uint64_t address = anyAddress();
  bool is_exact = grain == 8 || !__asan_address_is_poisoned;
  if (is_exact && covers(&ranges, address))
    CHECK(isAccessible(address) == covers(&chunks, address));
}

static void startAfresh(char* memory) {
  memwalk_pool_destroy(pool);
  if (memory && __asan_address_is_poisoned) memset(memory, 0, REAL_BYTES);  // No poison is left.
  pool = memwalk_pool_create_with("model", 0, MEMWALK_POOL_QUIET);
  chunks.count = ranges.count = misuses = 0;
  grain = below(2) ? 8 : 1 << below(3);
  width = (uint64_t)256 << below(memory ? 10 : 8 * sizeof(void*) - 8);
  base = memory ? (uintptr_t)memory : below(UINTPTR_MAX - width - 1) / grain * grain;
  if (!memory && below(4) == 0) base = below(2) ? 0 : UINTPTR_MAX - width - 7;
}

int main(int count, char** arguments) {
  state = strtoull(arguments[1], NULL, 0);
  char* memory = count > 3 ? malloc(REAL_BYTES) : NULL;
  for (long steps = atol(arguments[2]); step < steps; ++step) {
    if (step % STEPS_PER_POOL == 0) startAfresh(memory);
    callAtRandom();
    compareBooks();
    if (memory) compareChecker();
  }
  memwalk_pool_destroy(pool);
  free(memory);
  printf("%ld steps agree\n", step);
}
