#include "preload/stacks.h"

#include "preload/state.h"
#include "preload/store.h"

// Open addressing, read without the lock. Stacks with the same 64-bit hash are taken to be the
// same.
typedef struct __attribute__((packed, aligned(4))) {
  uint32_t number;
  uint64_t hash;
} StackSlot;

typedef struct {
  size_t mask;
  size_t count;
  StackSlot slots[];
} StackTable;

static union {
  StackTable table;
  char withOneSlot[sizeof(StackTable) + sizeof(StackSlot)];
} noStacks;
static StackTable* stacks = &noStacks.table;

// The stack that was added last. The next one usually shares most of its outer nodes.
static struct {
  size_t depth;
  uint32_t sites[MEMWALK_RECORDED_DEPTH];
  uint32_t nodes[MEMWALK_RECORDED_DEPTH];
} newest;

void forgetStacks(void) {
  stacks = &noStacks.table;
  newest.depth = 0;
}

static INLINE uint32_t numberIn(const StackTable* table, uint64_t hash) {
  for (size_t i = hash;; ++i) {
    const StackSlot* const slot = &table->slots[i & table->mask];
    const uint32_t number = LOAD(slot->number);
    if (number == 0 || slot->hash == hash) return number;
  }
}

static void insertStack(StackTable* table, StackSlot stack) {
  size_t i = stack.hash;
  while (table->slots[i & table->mask].number != 0) ++i;
  table->slots[i & table->mask].hash = stack.hash;
  PUBLISH(table->slots[i & table->mask].number, stack.number);
  ++table->count;
}

static bool makeRoomForStack(void) {
  enum { kLeastSlots = 8192 };  // while stacks are few, one probe finds each
  StackTable* const old = stacks;
  if (old->count < old->mask / 8 * 5) return true;
  const size_t slots = old->mask == 0 ? kLeastSlots : 2 * (old->mask + 1);
  StackTable* const table = allocateScratch(sizeof *table + slots * sizeof(StackSlot));
  if (table == NULL) return false;
  table->mask = slots - 1;
  for (size_t i = 0; i <= old->mask; ++i) {
    if (old->slots[i].number != 0) insertStack(table, old->slots[i]);
  }
  PUBLISH(stacks, table);
  // A thread that is still in the old table finds it empty, and asks again under the lock.
  const uintptr_t start = roundUp((uintptr_t)old->slots, kPage);
  const uintptr_t end = (uintptr_t)(old->slots + old->mask) & -kPage;
  if (start < end) SYSTEM_CALL(kMadvise, start, end - start, kDontNeed);
  return true;
}

static uint32_t addNodes(const Unwinder* unwinder) {
  const Frame* const frames = unwinder->frames;
  size_t depth = 0;
  while (depth < least(newest.depth, unwinder->depth) && newest.sites[depth] == frames[depth].site)
    ++depth;
  uint32_t number = depth == 0 ? 0 : newest.nodes[depth - 1];
  PUBLISH(newest.depth, depth);
  for (; depth < unwinder->depth; ++depth) {
    const struct MemwalkRecordedNode node = {number, frames[depth].site};
    const bool isOurs = holds(recorder.own, frames[depth].at.ip);
    if (!isOurs && appendItem(MEMWALK_NODES, &node, sizeof node, &number) == NULL) return 0;
    newest.sites[depth] = node.site;
    newest.nodes[depth] = number;
  }
  PUBLISH(newest.depth, depth);
  return number;
}

INLINE uint32_t findNumber(uint64_t hash) { return numberIn(LOAD(stacks), hash); }

bool keepNumber(uint64_t hash, uint32_t number) {
  if (!makeRoomForStack()) return false;
  insertStack(stacks, (StackSlot){number, hash});
  return true;
}

uint32_t appendStack(uint64_t hash, const struct MemwalkRecordedStack* record, uint32_t flags) {
  uint32_t number = 0;
  if (appendItem(MEMWALK_STACKS, record, sizeof *record, &number) == NULL) return 0;
  if (number >> MEMWALK_CELL_STACK_BITS != 0) {
    stopRecording(MEMWALK_STOPPED_BY_CAPACITY, 0);
    return 0;
  }
  return keepNumber(hash, number | flags) ? number | flags : 0;
}

static uint32_t flagsOf(const Unwinder* unwinder) {
  if (!recorder.readsPython) return 0;
  bool isOutside = unwinder->end == MEMWALK_STACK_WHOLE;
  for (size_t i = 0; i < unwinder->depth; ++i) {
    if (holds(recorder.evaluator, unwinder->frames[i].at.ip)) return kInEvaluator;
    if (holds(recorder.interpreter, unwinder->frames[i].at.ip)) isOutside = false;
  }
  return isOutside ? kOutsideInterpreter : 0;
}

static uint32_t addStack(Thread* thread, uint64_t hash, int call) {
  const struct MemwalkRecordedStack record = {addNodes(&thread->unwinder), timeNow(thread), call,
                                              thread->unwinder.end};
  return record.node != 0 ? appendStack(hash, &record, flagsOf(&thread->unwinder)) : 0;
}

static __attribute__((noinline)) uint32_t lockAndAddStack(Thread* thread, uint64_t hash, int call) {
  if (!lockStore()) return 0;
  uint32_t number = findNumber(hash);
  if (number == 0) number = addStack(thread, hash, call);
  unlockStore();
  return number;
}

static COLD void addStackCache(Thread* thread) {
  if (!lockStore()) return;
  thread->cache = makeStackCache();
  unlockStore();
}

static __attribute__((noinline)) uint32_t walkStack(Thread* thread, const Caller* caller,
                                                    int call) {
  enum { kWalksBeforeCaching = 1000 };
  Unwinder* const unwinder = &thread->unwinder;
  if (!unwind(unwinder, caller)) return 0;
  // The call is mixed in as a number that no site has.
  const uint64_t hash = mixHash(unwinder->frames[unwinder->depth - 1].hash, ~call);
  const uint32_t number = findNumber(hash);
  // Many stacks occur only once, so a stack is cached the second time that it is seen.
  if (UNLIKELY(number == 0)) return lockAndAddStack(thread, hash, call);
  if (thread->cache != NULL) {
    cacheStack(thread->cache, caller, unwinder, number);
  } else if (++thread->walks == kWalksBeforeCaching) {
    addStackCache(thread);
  }
  return number;
}

INLINE uint32_t captureStack(Thread* thread, const Caller* caller, int call) {
  const uint32_t number = thread->cache != NULL ? findCachedStack(thread->cache, caller, call) : 0;
  return UNLIKELY(number == 0) ? walkStack(thread, caller, call) : number;
}
