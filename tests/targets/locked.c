// It locks all its memory, and frees 32 MiB. A line on stdin makes it trim, and say what that gave.
//   held     a block in use lies above the free ones, so a trim has to use madvise
//   unlocks  it calls munlockall before the trim
//   threads  it joins four threads instead, whose stacks glibc keeps
#include <fcntl.h>
#include <sys/mman.h>

#include "target.h"

enum { kBlocks = 512, kBlockBytes = 64 << 10, kThreads = 4 };

static long residentBytes(void) {
  char text[4096] = "";
  const int file = open("/proc/self/smaps_rollup", O_RDONLY);
  REQUIRE(read(file, text, sizeof text - 1) > 0);
  close(file);
  return strtol(strstr(text, "Rss:") + 4, NULL, 10) << 10;
}

static void* doNothing(void* argument) { return argument; }

static void joinThreads(void) {
  pthread_t threads[kThreads];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  for (int i = 0; i < kThreads; ++i)
    REQUIRE(pthread_create(&threads[i], &attributes, doNothing, NULL) == 0);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}

int main(int argc, char** argv) {
  static void* blocks[kBlocks + 1];
  useStaticOutputBuffer();
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  if (hasWord(argc, argv, "threads")) {
    joinThreads();
  } else {
    for (int i = 0; i < kBlocks + hasWord(argc, argv, "held"); ++i) blocks[i] = malloc(kBlockBytes);
    escape(blocks);
    for (int i = 0; i < kBlocks; ++i) free(blocks[i]);
  }
  announceAndWait();
  const long before = residentBytes();
  if (hasWord(argc, argv, "unlocks")) REQUIRE(munlockall() == 0);
  malloc_trim(0);
  printf("{\"returned\": %ld}\n", before - residentBytes());
  awaitLine();
}
