#include "preload/mappings.h"

#include "preload/store.h"

typedef struct MemwalkRecordedMapping Mapping;

// The first `count` items are in use, highest address first, which is the order in which the kernel
// hands out mappings. The rest, up to `made`, are spare.
static struct {
  Mapping** items;
  size_t count, made, room;
  bool isChanging;
} mappings;

bool areMappingsConsistent(void) { return !mappings.isChanging; }

void forgetMappings(void) { __builtin_memset(&mappings, 0, sizeof mappings); }

static uintptr_t startOf(const Mapping* mapping) { return ~mapping->invertedStart; }

// The index of the highest mapping that starts below `address`.
static size_t firstBelow(uintptr_t address) {
  size_t low = 0;
  for (size_t high = mappings.count; low < high;) {
    const size_t middle = (low + high) / 2;
    if (startOf(mappings.items[middle]) < address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

static bool makeSpare(void) {
  enum { kLeastRoom = 256 };
  if (mappings.made == mappings.room) {
    const size_t room = 2 * mappings.room + kLeastRoom;
    Mapping** const items = allocateScratch(room * sizeof(Mapping*));
    if (items == NULL) return false;
    for (size_t i = 0; i < mappings.made; ++i) items[i] = mappings.items[i];
    mappings.items = items;
    mappings.room = room;
  }
  uint32_t number = 0;
  Mapping* const spare = appendItem(MEMWALK_MAPPINGS, &(Mapping){0}, sizeof(Mapping), &number);
  if (spare != NULL) mappings.items[mappings.made++] = spare;
  return spare != NULL;
}

static void insertMapping(uintptr_t start, BlockRecord record) {
  if (mappings.count == mappings.made && !makeSpare()) return;
  Mapping* const mapping = mappings.items[mappings.count];
  *mapping = (Mapping){~(uint64_t)start, record.bytes, 0, record.time};
  PUBLISH(mapping->stack, record.stack);
  const size_t index = firstBelow(start);
  Mapping** const place = &mappings.items[index];
  __builtin_memmove(place + 1, place, (mappings.count++ - index) * sizeof(Mapping*));
  *place = mapping;
}

static void removeMapping(size_t index) {
  Mapping** const place = &mappings.items[index];
  Mapping* const mapping = *place;
  PUBLISH(mapping->stack, 0);
  __builtin_memmove(place, place + 1, (--mappings.count - index) * sizeof(Mapping*));
  mappings.items[mappings.count] = mapping;
}

static BlockRecord cutOut(uintptr_t start, uintptr_t end) {
  BlockRecord first = {0};
  for (size_t index = firstBelow(end); index < mappings.count; index = firstBelow(end)) {
    Mapping* const mapping = mappings.items[index];
    const Mapping old = *mapping;
    const uintptr_t oldEnd = startOf(&old) + old.bytes;
    if (oldEnd <= start) break;
    if (startOf(&old) <= start) first = (BlockRecord){old.stack, old.time, end - start};
    if (startOf(&old) < start) {
      mapping->bytes = start - startOf(&old);
    } else {
      removeMapping(index);
    }
    if (oldEnd > end) insertMapping(end, (BlockRecord){old.stack, old.time, oldEnd - end});
  }
  return first;
}

BlockRecord setMapping(uintptr_t start, BlockRecord record) {
  record.bytes = roundUp(record.bytes, kPage);
  if (start % kPage != 0 || start + record.bytes <= start || !lockStore()) return (BlockRecord){0};
  __atomic_store_n(&mappings.isChanging, true, __ATOMIC_SEQ_CST);
  const BlockRecord old = cutOut(start, start + record.bytes);
  if (record.stack != 0) insertMapping(start, record);
  PUBLISH(mappings.isChanging, false);
  unlockStore();
  return old;
}
