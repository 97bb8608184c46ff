// Keeps keys in MADV_DONTDUMP memory, beside the only pointers to some blocks. Each key is
// "key-of-" and twelve letters, made a byte at a time so that no register or stack has it.
//
//   mapping   an anonymous, a shared and a read-only mapping, and a page of variables
//   blocks    malloc'd blocks, used and freed, with the pages around them: headers included
//   heap      all the memory that the allocator has mapped
//   state     libraries' variables and thread-local storage too, where allocators have theirs
//   fail      then ask for too much, and exit with 9
#define _GNU_SOURCE
#include <sys/mman.h>

#include "target.h"

enum { kPage = 4096, kBlocks = 300, kLost = 3 };

static char variables[kPage] __attribute__((aligned(kPage)));
static void* volatile blocks[kBlocks];

static void writeKey(volatile char* at) {
  const volatile char* const backwards = "-fo-yek";
  for (int i = 0; i < 7; ++i) at[i] = backwards[6 - i];
  for (int i = 0; i < 12; ++i) at[7 + i] = 'a' + i;
}

static void mark(const void* start, size_t bytes) {
  const uintptr_t first = (uintptr_t)start & -kPage;
  REQUIRE(madvise((void*)first, (uintptr_t)start + bytes - first, MADV_DONTDUMP) == 0);
}

// A key, and then the only pointer to a block that has the only pointer to another.
static NOINLINE void fill(char* place) {
  void** outer = calloc(1, 40);
  *outer = calloc(1, 56);
  writeKey(place);
  *(void* volatile*)(place + 24) = outer;
}

// As `new T[n]` leaves it: the only pointer is past the count.
static NOINLINE void keepArray(void* volatile* holder) {
  uint64_t* array = calloc(1, 8 + 10 * 24);
  array[0] = 10;
  writeKey((char*)&array[1]);
  mark(array, 248);
  *holder = &array[1];
}

static NOINLINE void useMappings(void) {
  const int kinds[] = {MAP_PRIVATE, MAP_SHARED, MAP_PRIVATE};
  for (int i = 0; i < 3; ++i) {
    char* page = mmap(NULL, kPage, PROT_READ | PROT_WRITE, kinds[i] | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    mark(page, kPage);
    fill(page);
    if (i == 2) mprotect(page, kPage, PROT_READ);
  }
  mark(variables, kPage);
  fill(variables);
}

static NOINLINE void useBlocks(void) {
  uint32_t random = 1;
  for (int i = 0; i < kBlocks; ++i) {
    const size_t bytes = i < 4 ? 300000 : 64 + nextRandom(&random) % (i % 3 ? 64 : 5000);
    void* block = NULL;
    REQUIRE(i % 50 == 1 ? posix_memalign(&block, kPage, bytes) == 0 : !!(block = malloc(bytes)));
    memset(block, 0, bytes);
    mark((char*)block - 16, bytes + 16);
    for (size_t at = 0; at + 19 <= bytes; at += 32) writeKey((char*)block + at);
    if (i % 2 == 1) fill(block);
    blocks[i] = block;
  }
  keepArray((void* volatile*)((char*)blocks[1] + 56));
  for (int i = 4; i < kBlocks; i += 2) {
    free(blocks[i]);
    blocks[i] = NULL;
  }
  // Smaller blocks in the places of freed ones leave old keys between them.
  for (int i = 4; i < kBlocks; i += 8) mark(blocks[i] = calloc(1, 50 + i % 40), 50 + i % 40);
}

static void markMappings(int withState) {
  static char maps[1 << 16];
  const unsigned long self = (unsigned long)pthread_self();
  unsigned long endOfFile = 0;
  FILE* file = fopen("/proc/self/maps", "r");
  maps[fread(maps, 1, sizeof maps - 1, file)] = 0;
  fclose(file);
  for (char* line = strtok(maps, "\n"); line != NULL; line = strtok(NULL, "\n")) {
    unsigned long start, end;
    sscanf(line, "%lx-%lx", &start, &end);
    const int isAnonymous = strstr(line, "[heap]") || !strpbrk(line, "/[");
    const int isState = !isAnonymous || start == endOfFile || (start <= self && self < end);
    if (strchr(line, '/')) endOfFile = end;
    if (strstr(line, " rw") && !strstr(line, "[stack]") &&
        (withState || !isState || strstr(line, "[heap]")))
      mark((void*)start, end - start);
  }
  memset(maps, 0, sizeof maps);
}

static NOINLINE void lose(void) {
  for (int i = 0; i < kLost; ++i) escape(calloc(1, 7000));
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  lose();
  if (hasWord(argc, argv, "mapping")) useMappings();
  if (hasWord(argc, argv, "blocks")) useBlocks();
  if (hasWord(argc, argv, "heap")) markMappings(hasWord(argc, argv, "state"));
  scrub();
  if (hasWord(argc, argv, "fail")) {
    if (mmap(NULL, (size_t)1 << (sizeof(size_t) * 8 - 2), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS,
             -1, 0) == MAP_FAILED)
      _exit(9);
  }
  announceAndWait();
  return 0;
}
