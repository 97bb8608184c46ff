// Uses glibc's malloc, loads a library, and loses 1,000 blocks from the function that is named.
//
//   other_allocator LIBRARY [FUNCTION]
#define _GNU_SOURCE
#include <dlfcn.h>

#include "target.h"

NOINLINE static void loseBlocks(void* (*allocate)(size_t)) {
  for (int i = 0; i < 1000; ++i) escape(memset(allocate(1000), 0, 1000));
}

int main(int argc, char** argv) {
  void* const library = dlopen(argv[1], RTLD_LAZY);
  REQUIRE(library != NULL);
  if (argc > 2) loseBlocks((void* (*)(size_t))dlsym(library, argv[2]));
  scrub();
  announceAndWait();
  return 0;
}
