#include "preload/wipe.h"

#include "preload/store.h"
#include "preload/symbols.h"

// A bit for each 64 KiB of addresses, set once a block has been there.
enum { kSpanBits = 16, kPageOfBitsShift = 31, kAddressBits = BY_WORD_SIZE(47, 32) };
enum { kBitPages = 1 << (kAddressBits - kPageOfBitsShift) };
// Each entry is the distance from `noBits` to a page of bits, so that a lookup needs no branch.
// The last is for all the values that are too large to be addresses.
static uintptr_t* heapBits;
static uint32_t noBits[kPage / sizeof(uint32_t)];

static bool isGlibc;
static size_t (*askSizeClass)(size_t, int);  // it reads no block's metadata
static bool alignsWithinBlocks;
static size_t (*askUsableSize)(void*);

void findSizeCalls(const LinkMap* allocator) {
  isGlibc = allocator == libcModule();
  ElfSymbol* symbol = findSymbol(allocator, "mi_good_size");
  alignsWithinBlocks = symbol != NULL;
  if (symbol == NULL) symbol = findSymbol(allocator, "nallocx");
  ElfSymbol* const usable = findSymbol(allocator, "malloc_usable_size");
  if (symbol == NULL || usable == NULL) return;
  askSizeClass = addressOf((Definition){allocator, symbol});
  askUsableSize = addressOf((Definition){allocator, usable});
}

void startWiping(void) { heapBits = allocateScratch((kBitPages + 1) * sizeof *heapBits); }

static INLINE uint32_t* bitsAround(const uintptr_t* pages, uintptr_t address) {
  uint32_t* const page =
      pointerTo((uintptr_t)noBits + pages[least(address >> kPageOfBitsShift, kBitPages)]);
  return &page[(address >> kSpanBits) / 32 % COUNT(noBits)];
}

static INLINE uintptr_t bitOf(const uintptr_t* pages, uintptr_t address) {
  return *bitsAround(pages, address) >> (address >> kSpanBits) % 32 & 1;
}

static COLD void addHeapAddresses(uintptr_t start, uintptr_t last) {
  for (uintptr_t span = start >> kSpanBits; span <= last >> kSpanBits; ++span) {
    const uintptr_t address = span << kSpanBits;
    if (address >> kPageOfBitsShift >= kBitPages) return;
    uintptr_t* const distance = &heapBits[address >> kPageOfBitsShift];
    if (LOAD(*distance) == 0 && lockStore()) {
      const void* const page = *distance == 0 ? allocateScratch(kPage) : NULL;
      if (page != NULL) PUBLISH(*distance, (uintptr_t)page - (uintptr_t)noBits);
      unlockStore();
    }
    if (LOAD(*distance) == 0) return;
    __atomic_or_fetch(bitsAround(heapBits, address), 1U << span % 32, __ATOMIC_RELAXED);
  }
}

INLINE void noteHeapAddresses(uintptr_t start, size_t bytes) {
  if (bitOf(heapBits, start) == 0 || (start ^ (start + bytes)) >> kSpanBits != 0)
    addHeapAddresses(start, start + bytes);
}

// Setting these bits makes a word point where nothing can be mapped, and keeps its other bits. The
// word does not become null, so a program that tests an uninitialised pointer takes the same branch
// as it does without memwalk.
static const uintptr_t kInvalidBits = BY_WORD_SIZE((uintptr_t)1 << kAddressBits, (uintptr_t)-kPage);

static INLINE void wipeEach(uintptr_t* word, const uintptr_t* end) {
  const uintptr_t* const pages = heapBits;
  for (; word < end; ++word) *word |= -bitOf(pages, *word) & kInvalidBits;
}

// Zeros, text and most numbers cannot be addresses, and are skipped a group at a time.
enum { kGroupWords = 8 };
static INLINE bool mayHoldAddress(const uintptr_t* group) {
#if defined(__x86_64__)
  typedef uintptr_t Pair __attribute__((vector_size(16), aligned(kWord)));
  typedef int32_t Halves __attribute__((vector_size(16)));
  typedef char Bytes __attribute__((vector_size(16)));
  Halves found = {0};
#pragma GCC unroll 4
  for (size_t i = 0; i < kGroupWords / 2; ++i) {
    const Pair pair = ((const Pair*)group)[i];
    // In the low half of each word: is it below 2^47, and at least 2^17?
    found |= ((Halves)(pair >> kAddressBits) == 0) & ((Halves)(pair >> (kSpanBits + 1)) > 0);
  }
  enum { kLowHalves = 0x0f0f };
  return (__builtin_ia32_pmovmskb128((Bytes)found) & kLowHalves) != 0;
#else
  return (group[0] | group[1] | group[2] | group[3] | group[4] | group[5] | group[6] | group[7]) !=
         0;
#endif
}

static INLINE void wipeWords(uintptr_t start, uintptr_t end) {
  uintptr_t* word = pointerTo(roundUp(start, kWord));
  const uintptr_t* const stop = pointerTo(end & -kWord);
  for (; word + kGroupWords <= stop; word += kGroupWords) {
    if (mayHoldAddress(word)) wipeEach(word, word + kGroupWords);
  }
  wipeEach(word, stop);
}

// A fresh page that is read before it is written costs two faults.
static INLINE void touchPages(uintptr_t start, uintptr_t end) {
  for (uintptr_t page = roundUp(start, kPage); page < end; page += kPage)
    __asm__ volatile("orb $0, %0" : "+m"(*(char*)pointerTo(page)));
}

// The links of a size class's free list may lead to a neighbour that has never been handed out.
static INLINE void wipeLinks(uintptr_t block, size_t bytes) {
  enum { kLinkWords = 2, kReach = 4 * kMiB };
  uintptr_t* const words = pointerTo(block);
  for (size_t i = 0; i < least(kLinkWords, bytes / kWord); ++i) {
    if (words[i] - block + kReach < 2 * kReach && words[i] % kWord == 0 && words[i] > kReach)
      words[i] |= kInvalidBits;
  }
}

// To read a page that was never touched would cost a fault, and find nothing.
static COLD void wipeResidentPages(uintptr_t start, uintptr_t end) {
  uint8_t isResident[128];
  for (uintptr_t page = start & -kPage; page < end;) {
    const size_t count = least(sizeof isResident, roundUp(end - page, kPage) / kPage);
    const bool isKnown = !isError(SYSTEM_CALL(kMincore, page, count * kPage, isResident));
    for (size_t i = 0; i < count; ++i, page += kPage) {
      if (!isKnown || (isResident[i] & 1) != 0)
        wipeWords(page < start ? start : page, least(page + kPage, end));
    }
  }
}

// A chunk is aligned to 16 bytes, or to 8 on i386 before glibc 2.26. The smaller unit errs on the
// safe side.
enum { kChunkUnit = 2 * kWord, kChunkFlags = 7, kIsMapped = 2 };

// The header may be damaged, so the size comes from the request. glibc adds one more unit when the
// rest of a free chunk was too small to keep. A header that claims this is trusted only if that
// extra unit does not look like the next chunk's header.
static INLINE size_t usableInGlibc(uintptr_t block, size_t bytes) {
  enum { kLargestLikelyChunk = 1 << 30 };
  const uintptr_t header = wordAt(block - kWord);
  if ((header & kIsMapped) != 0) return 0;  // it is fresh from the kernel
  const size_t chunk = bytes < 3 * kWord ? 2 * kChunkUnit : roundUp(bytes + kWord, kChunkUnit);
  if ((header & ~kChunkFlags) != chunk + kChunkUnit) return chunk - kWord;
  const uintptr_t following = wordAt(block + chunk - kWord);
  const bool mayBeHeader = (following & 1) != 0 && following < kLargestLikelyChunk;
  return mayBeHeader ? chunk - kWord : chunk + kWord;
}

static INLINE size_t usableSize(uintptr_t block, size_t bytes, bool mayBeAligned) {
  if (isGlibc) return usableInGlibc(block, bytes);
  if (askSizeClass == NULL || bytes == 0 || (mayBeAligned && alignsWithinBlocks)) return bytes;
  return askSizeClass(bytes, 0);
}

// Reading the metadata adds no risk, because realloc is about to read it too.
size_t bytesKeptByRealloc(void* block, size_t requested) {
  if (!isGlibc) return askUsableSize != NULL ? askUsableSize(block) : WIPE_NOTHING;
  const size_t usable = (wordAt((uintptr_t)block - kWord) & ~kChunkFlags) - kWord;
  return usable >= requested ? usable : WIPE_NOTHING;
}

void wipeBlock(void* block, size_t from, size_t bytes, bool mayBeAligned) {
  enum { kLargeBytes = 1 << kSpanBits };
  const uintptr_t start = (uintptr_t)block;
  if (block == NULL) return;
  const size_t end = usableSize(start, bytes, mayBeAligned);
  if (from >= end) return;
  if (end - from >= kLargeBytes) {
    wipeResidentPages(start + from, start + end);
  } else {
    touchPages(start + from, start + end);
    if (from == 0 && !isGlibc) wipeLinks(start, end);
    wipeWords(start + from, start + end);
  }
}

// This calls nothing and saves no register, so it leaves no stale pointers of its own.
__attribute__((noinline)) void wipeDeadFrames(void) {
  typedef uintptr_t Vector __attribute__((vector_size(BY_WORD_SIZE(16, 4))));
  enum { kDeadBytes = 80 * kWord };
  volatile Vector dead[kDeadBytes / sizeof(Vector)];
#pragma GCC unroll 80
  for (size_t i = 0; i < COUNT(dead); ++i) dead[i] = (Vector){0};
}
