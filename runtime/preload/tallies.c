#include "preload/tallies.h"

#include "preload/store.h"

typedef struct MemwalkRecordedTally Tally;
typedef struct MemwalkRecordedAmount Amount;

// The first threads have a table each, and so need no atomic operations. The others share one. A
// table has three levels: directories, pages and tallies.
enum { kPrivateTables = 16 };
enum {
  kPageBits = 6,
  kDirectoryBits = 9,
  kTableBits = MEMWALK_CELL_STACK_BITS - kDirectoryBits - kPageBits
};

struct TallyTable {
  Tally* firstPages[1 << kDirectoryBits];  // the first directory, which most programs never leave
  Tally** directories[1 << kTableBits];
  uint64_t* sizes;
  TallyTable* next;
};

static struct {
  uintptr_t liveBytes;
  size_t threadCount;
  TallyTable* newest;  // the shared one, if there are more threads than private tables
  size_t pageCount;
  uint32_t lastPage;  // the first stack of the highest page in any table
} totals __attribute__((aligned(kCacheLine)));

void forgetTallies(void) { __builtin_memset(&totals, 0, sizeof totals); }

static bool addTable(void) {
  enum { kClasses = MEMWALK_RECORDED_SIZE_CLASSES };
  TallyTable* const table = allocateScratch(sizeof *table);
  Chunk* const sizes =
      table != NULL ? addChunk(MEMWALK_SIZES, 0, 0, kClasses, kClasses * sizeof(uint64_t)) : NULL;
  if (sizes == NULL) return false;
  table->sizes = (uint64_t*)(sizes + 1);
  table->directories[0] = table->firstPages;
  table->next = totals.newest;
  PUBLISH(totals.newest, table);
  return true;
}

bool startThreadTallies(ThreadTallies* tallies) {
  if (totals.threadCount <= kPrivateTables && !addTable()) return false;
  tallies->isTableShared = ++totals.threadCount > kPrivateTables;
  tallies->table = totals.newest;
  tallies->sizes = totals.newest->sizes;
  return true;
}

static INLINE size_t indexInDirectory(uint32_t stack) {
  return (stack >> kPageBits) % (1 << kDirectoryBits);
}

static COLD Tally* addTallyPage(TallyTable* table, uint32_t stack) {
  enum { kCount = 1 << kPageBits };
  if (!lockStore()) return NULL;
  Tally*** const directory = &table->directories[stack >> (kPageBits + kDirectoryBits)];
  if (*directory == NULL) PUBLISH(*directory, allocateScratch(sizeof(Tally*) << kDirectoryBits));
  Tally* page = *directory != NULL ? (*directory)[indexInDirectory(stack)] : NULL;
  if (*directory != NULL && page == NULL) {
    Chunk* const chunk =
        addChunk(MEMWALK_TALLIES, stack & -kCount, 0, kCount, kCount * sizeof(Tally));
    page = chunk != NULL ? (Tally*)(chunk + 1) : NULL;
    PUBLISH((*directory)[indexInDirectory(stack)], page);
    ++totals.pageCount;
    if (stack > totals.lastPage) totals.lastPage = stack & -kCount;
  }
  unlockStore();
  return page;
}

static INLINE Tally* findPage(const TallyTable* table, uint32_t stack) {
  if (LIKELY(stack < 1 << (kPageBits + kDirectoryBits)))
    return LOAD(table->firstPages[stack >> kPageBits]);
  Tally** const directory = LOAD(table->directories[stack >> (kPageBits + kDirectoryBits)]);
  return directory != NULL ? LOAD(directory[indexInDirectory(stack)]) : NULL;
}

static INLINE Tally* findTally(TallyTable* table, uint32_t stack) {
  Tally* page = findPage(table, stack);
  if (UNLIKELY(page == NULL) && (page = addTallyPage(table, stack)) == NULL) return NULL;
  return &page[stack % (1 << kPageBits)];
}

static INLINE void addCount(uint64_t* count, uint64_t change, bool isShared) {
  if (isShared) {
    ADD(*count, change);
  } else {
    *count += change;
  }
}

static INLINE void addAmount(Amount* amount, Amount change, bool isShared) {
  addCount(&amount->blocks, change.blocks, isShared);
  addCount(&amount->bytes, change.bytes, isShared);
}

// Adds the thread's unreported bytes to the total, and updates the peak. The unreported bytes of
// all threads together are at most 1/256 of the peak.
static __attribute__((noinline)) void addToTotal(ThreadTallies* tallies, bool isGrowing) {
  enum { kPrecision = 256 };
  const intptr_t live = ADD(totals.liveBytes, tallies->unreported);
  uint64_t peak = LOAD(recording->peakBytes);
  while (isGrowing && live > 0 && (uint64_t)live > peak) {
    if (!__atomic_compare_exchange_n(&recording->peakBytes, &peak, live, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
      continue;
    recording->peakTime = recording->latestTime;
    ADD(recording->peakNumber, 1);
    break;
  }
  tallies->unreported = 0;
  tallies->slack = (uintptr_t)peak / kPrecision / totals.threadCount;
}

// A new peak does not update every tally. Instead, a tally saves its live amount just before its
// first change after a peak.
static INLINE void changeLive(ThreadTallies* tallies, Tally* entry, Amount weight, bool isGrowing,
                              bool isShared) {
  const uint64_t peakNumber = recording->peakNumber;
  if (UNLIKELY(entry->peakNumber != peakNumber)) {
    entry->atPeak = entry->live;
    PUBLISH(entry->peakNumber, peakNumber);
  }
  addAmount(&entry->live, isGrowing ? weight : (Amount){-weight.blocks, -weight.bytes}, isShared);
  tallies->unreported += isGrowing ? weight.bytes : -weight.bytes;
  if (UNLIKELY((isGrowing ? tallies->unreported : -tallies->unreported) > tallies->slack))
    addToTotal(tallies, isGrowing);
}

static INLINE void tallyIn(ThreadTallies* tallies, uint32_t stack, size_t bytes, enum Change change,
                           Amount weight, bool isShared) {
  const bool isTemporary =
      change == kFreed && stack == tallies->lastStack && bytes == tallies->lastBytes;
  Tally* const entry = isTemporary ? tallies->lastTally : findTally(tallies->table, stack);
  if (!isTemporary && UNLIKELY(entry == NULL)) return;
  if (change == kAllocated || change == kMapped) addAmount(&entry->allocated, weight, isShared);
  if (change == kMapped) return;
  if (isTemporary) addCount(&entry->temporary, 1, isShared);
  tallies->lastStack = change == kAllocated ? stack : 0;
  if (change == kAllocated) {
    tallies->lastBytes = bytes;
    tallies->lastTally = entry;
    addCount(&tallies->sizes[memwalkSizeClassOf(bytes)], weight.blocks, isShared);
  }
  changeLive(tallies, entry, weight, change != kFreed, isShared);
}

INLINE void tally(ThreadTallies* tallies, uint32_t stack, size_t bytes, enum Change change,
                  uint32_t sampleBytes) {
  const Amount weight = sampleBytes != 0 ? memwalkWeightOf(bytes, sampleBytes) : (Amount){1, bytes};
  if (UNLIKELY(tallies->isTableShared)) return tallyIn(tallies, stack, bytes, change, weight, true);
  tallyIn(tallies, stack, bytes, change, weight, false);
}

uint64_t liveBytes(void) {
  const intptr_t live = LOAD(totals.liveBytes);
  return live > 0 ? live : 0;
}

size_t tallyCount(void) { return totals.pageCount << kPageBits; }

void findLargestStacks(struct MemwalkRecordedShare* shares) {
  struct MemwalkRecordedShare* smallest = shares;
  for (uint32_t first = 0; first <= totals.lastPage; first += 1 << kPageBits) {
    const Tally* pages[kPrivateTables + 1];
    size_t count = 0;
    for (const TallyTable* table = LOAD(totals.newest); table != NULL && count <= kPrivateTables;
         table = table->next) {
      if ((pages[count] = findPage(table, first)) != NULL) ++count;
    }
    for (size_t i = 0; i < 1 << kPageBits; ++i) {
      uint64_t bytes = 0;
      for (size_t page = 0; page < count; ++page) bytes += pages[page][i].live.bytes;
      if ((int64_t)bytes <= (int64_t)smallest->bytes) continue;
      *smallest = (struct MemwalkRecordedShare){bytes, first + i};
      for (size_t share = 0; share < MEMWALK_RECORDED_SHARES; ++share) {
        if (shares[share].bytes < smallest->bytes) smallest = &shares[share];
      }
    }
  }
}
