#include "preload/stack_cache.h"

#include "preload/modules.h"
#include "preload/store.h"

// The cache is a trie, from the innermost frame outwards. Each node is a run of checks. A check has
// the expected value of a stack word in its high bits, and in its low bits the word's place,
// counted in words from the Caller. The last check of a run always fails, and holds the stack's
// number.
typedef uint64_t Check;
enum { kPlaceBits = 16, kValueBits = 47, kCallBits = 8 };
static const Check kLast = UINT64_C(1) << (kPlaceBits + kValueBits);

// The key of a run: the index of the check that failed, and the word that was on the stack instead.
// For a run at the root, the key is the Caller's address combined with the call, and the return
// address.
typedef struct {
  uint64_t from;
  uint64_t found;
} Edge;
enum { kEdgeWords = 2 };

enum { kSlotBits = 14, kSlots = 1 << kSlotBits, kMostRuns = kSlots / 2, kWords = 1 << 16 };

struct StackCache {
  uint32_t unloadCount;
  size_t runs;
  size_t used;
  Edge missed;
  uint16_t slots[kSlots];  // open addressing: the index of a run's first check, or 0
  uint64_t words[kWords];  // for each run, its edge and then its checks
};

static size_t cacheCount;

void forgetStackCaches(void) { cacheCount = 0; }

StackCache* makeStackCache(void) {
  enum { kMostCaches = 64 };
  if (cacheCount == kMostCaches) return NULL;
  ++cacheCount;
  return allocateScratch(sizeof(StackCache));
}

COLD void clearStackCache(StackCache* cache) {
  if (cache->runs != 0) __builtin_memset(cache->slots, 0, sizeof cache->slots);
  cache->runs = cache->used = 0;
  cache->unloadCount = LOAD(unloadCount);
}

static INLINE uint16_t* slotFor(StackCache* cache, Edge edge) {
  const uint64_t hash = (edge.from * 0x10001 + edge.found) * UINT64_C(0x9e3779b97f4a7c15);
  for (size_t i = hash >> (64 - kSlotBits);; i = (i + 1) % kSlots) {
    const size_t run = cache->slots[i];
    if (UNLIKELY(run == 0) ||
        LIKELY(cache->words[run - 2] == edge.from && cache->words[run - 1] == edge.found))
      return &cache->slots[i];
  }
}

static INLINE size_t placeOf(Check check) { return (uint16_t)check; }

INLINE uint32_t findCachedStack(StackCache* cache, const Caller* caller, int call) {
  if (UNLIKELY(cache->unloadCount != LOAD(unloadCount))) clearStackCache(cache);
  const uintptr_t* const stack = (const uintptr_t*)caller;
  Edge edge = {(uint64_t)(uintptr_t)caller << kCallBits | call, caller->returnAddress};
  for (size_t run; (run = *slotFor(cache, edge)) != 0;) {
    const Check* check = &cache->words[run];
#pragma GCC unroll 4
    while (stack[placeOf(*check)] == *check >> kPlaceBits) ++check;
    if (*check >= kLast) return *check >> kPlaceBits;
    edge = (Edge){check - cache->words, stack[placeOf(*check)]};
  }
  cache->missed = edge;
  return 0;
}

// A run that is being built. It leaves out the checks up to the one at `edgePlace`, which are in
// the runs that lead to it.
typedef struct {
  uintptr_t base;
  size_t edgePlace;
  bool isPastEdge;
  Check* next;
} RunBuilder;

static INLINE bool addCheck(RunBuilder* builder, uintptr_t address) {
  const size_t place = (address - builder->base) / kWord;
  if (address % kWord != 0 || place >> kPlaceBits != 0) return false;
  if (builder->isPastEdge) {
    const uint64_t value = wordAt(address);
    *builder->next++ = value << kPlaceBits | place;
    return value >> kValueBits == 0;
  }
  builder->isPastEdge = place == builder->edgePlace;
  return true;
}

// A saved frame pointer is checked only if a rule uses it: otherwise it may be any variable.
static INLINE bool addChecks(RunBuilder* builder, const Unwinder* unwinder) {
  uintptr_t savedAt = builder->base + offsetof(Caller, framePointer);
  for (size_t i = unwinder->depth - 1; i != 0; --i) {
    const Rule rule = unwinder->frames[i].rule;
    const uintptr_t bp = unwinder->frames[i].at.bp;
    const uintptr_t callerSp = unwinder->frames[i - 1].at.sp;
    if ((usesFramePointer(rule) && !addCheck(builder, savedAt)) ||
        (rule.kind == kRealigned && !addCheck(builder, bp + rule.offset)) ||
        !addCheck(builder, callerSp - kWord)) {
      return false;
    }
    if (rule.savedAt != kUnchanged) savedAt = savedFramePointer(rule, callerSp, bp);
  }
  return builder->isPastEdge;
}

void cacheStack(StackCache* cache, const Caller* caller, const Unwinder* unwinder,
                uint32_t number) {
  enum { kMostChecksInFrame = 3, kReturnPlace = offsetof(Caller, returnAddress) / kWord };
  if (unwinder->reusable == 0 || (uint64_t)caller->returnAddress >> kValueBits != 0) return;
  const size_t run = cache->used + kEdgeWords;
  if (cache->runs == kMostRuns || run + unwinder->depth * kMostChecksInFrame > kWords)
    return clearStackCache(cache);
  const Edge edge = cache->missed;
  const bool isRoot = edge.from >= kWords;
  RunBuilder builder = {(uintptr_t)caller, isRoot ? 0 : placeOf(cache->words[edge.from]), isRoot,
                        &cache->words[run]};
  if (!addChecks(&builder, unwinder)) return;
  *builder.next++ = kLast | (Check)number << kPlaceBits | kReturnPlace;
  cache->words[run - 2] = edge.from;
  cache->words[run - 1] = edge.found;
  *slotFor(cache, edge) = run;
  cache->used = builder.next - cache->words;
  ++cache->runs;
}
