// shapes SHAPE N [SHAPE N]...: builds memory of shapes that are hard on a heap scanner, prints a
// line, and waits.

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kPage = 4096, kMiB = 1 << 20 };

static void* volatile root;

static uint64_t randomWord(void) {
  static uint64_t state = 88172645463325252;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

static void* map(size_t bytes, int flags, int file) {
  void* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
  if (memory == MAP_FAILED) abort();
  return memory;
}

static void* mapPrivate(size_t bytes) { return map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1); }
static void* mapShared(size_t bytes) { return map(bytes, MAP_SHARED | MAP_ANONYMOUS, -1); }

// A table of small blocks, which is a root for as long as it is mapped.
static void*** makeNodes(size_t count) {
  void*** nodes = mapPrivate(count * sizeof *nodes);
  for (size_t i = 0; i < count; ++i) nodes[i] = calloc(3, sizeof(void*));
  return nodes;
}

// Each step along it is a cache miss.
static void makeShuffledList(size_t count, bool isDoublyLinked) {
  void*** nodes = makeNodes(count);
  for (size_t i = count - 1; i > 0; --i) {
    const size_t other = randomWord() % (i + 1);
    void** node = nodes[i];
    nodes[i] = nodes[other];
    nodes[other] = node;
  }
  for (size_t i = 0; i + 1 < count; ++i) {
    nodes[i][0] = nodes[i + 1];
    if (isDoublyLinked) nodes[i + 1][1] = nodes[i];
  }
  root = nodes[0];
  munmap(nodes, count * sizeof *nodes);
}

static void fillWithNoise(uint64_t* words, size_t pages) {
  for (size_t i = 0; i < pages * kPage / sizeof *words; ++i) words[i] = randomWord();
}

static void touchEnds(char* memory, size_t bytes) { memory[0] = memory[bytes - 1] = 1; }

// These count blocks.

static void list(size_t count) { makeShuffledList(count, false); }
static void doubleList(size_t count) { makeShuffledList(count, true); }
static void roots(size_t count) { makeNodes(count); }

// A pointer that was left in a register would keep much of the list.
static __attribute__((zero_call_used_regs("all"))) void lostList(size_t count) {
  makeShuffledList(count, false);
  root = NULL;
}

static void lost(size_t count) {
  for (size_t i = 0; i < count; ++i) root = calloc(1, 16 + randomWord() % 48);
}

static void graph(size_t count) {
  void*** nodes = makeNodes(count);
  for (size_t i = 0; i < 3 * count; ++i) nodes[i / 3][i % 3] = nodes[randomWord() % count];
  root = nodes[0];
  munmap(nodes, count * sizeof *nodes);
}

// These count pages.

static void noise(size_t pages) { fillWithNoise(root = malloc(pages * kPage), pages); }
static void shared(size_t pages) { fillWithNoise(mapShared(pages * kPage), pages); }
static void reserved(size_t pages) { touchEnds(mapPrivate(pages * kPage), pages * kPage); }
static void sharedReserved(size_t pages) { touchEnds(mapShared(pages * kPage), pages * kPage); }

static void sparse(size_t pages) {
  char* memory = mapPrivate(2 * pages * kPage);
  madvise(memory, 2 * pages * kPage, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < pages; ++i) memory[2 * i * kPage] = 1;
}

static void mappings(size_t pages) {
  for (size_t i = 0; i < pages; ++i) {
    void** page = mapPrivate(kPage);
    *page = malloc(20);
    if (i % 2 != 0) mprotect(page, kPage, PROT_READ);  // keeps the kernel from merging them
  }
}

static void files(size_t pages) {
  for (size_t i = 0; i < pages; ++i) {
    const int file = memfd_create("segment", 0);
    if (ftruncate(file, kPage) != 0) abort();
    *(void**)map(kPage, MAP_SHARED, file) = malloc(20);
    close(file);
  }
}

// They take little memory, but gcore writes them out in full.
static void untouchedBuffers(size_t mebibytes) {
  void** buffers = mapPrivate(mebibytes * sizeof *buffers);
  for (size_t i = 0; i < mebibytes; ++i) buffers[i] = calloc(1, kMiB);
}

static const struct {
  const char* name;
  void (*build)(size_t);
} kShapes[] = {{"list", list},          {"double-list", doubleList},
               {"lost-list", lostList}, {"roots", roots},
               {"lost", lost},          {"graph", graph},
               {"noise", noise},        {"shared", shared},
               {"reserved", reserved},  {"shared-reserved", sharedReserved},
               {"sparse", sparse},      {"mappings", mappings},
               {"files", files},        {"untouched-buffers", untouchedBuffers}};

int main(int argc, char** argv) {
  for (int word = 1; word + 1 < argc; word += 2) {
    size_t shape = 0;
    while (strcmp(kShapes[shape].name, argv[word]) != 0) {
      if (++shape == sizeof kShapes / sizeof *kShapes) return 2;
    }
    kShapes[shape].build(strtoull(argv[word + 1], NULL, 10));
  }
  puts("ready");
  fflush(stdout);
  pause();
}
