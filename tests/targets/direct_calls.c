// A block is freed past the preloaded library, and then a block of the same size is leaked in the
// same way, 100 times. With -DPLUGIN it is the library that does both; with -DWRAPPER it is a
// library that stands in front of malloc and free.
//
//   direct_calls PLUGIN | dlsym | internal
#define _GNU_SOURCE
#include <dlfcn.h>

#include "target.h"

// NOLINTBEGIN(readability-identifier-naming)
void* __libc_malloc(size_t bytes);
void __libc_free(void* block);
// NOLINTEND(readability-identifier-naming)

#if defined(PLUGIN)
void* pluginMake(size_t bytes) { return memset(malloc(bytes), 1, bytes); }
void pluginFree(void* block) { free(block); }
#elif defined(WRAPPER)
void* malloc(size_t bytes) { return __libc_malloc(bytes); }
void free(void* block) { __libc_free(block); }
#else
static void* (*make)(size_t) = __libc_malloc;
static void (*release)(void*) = __libc_free;

NOINLINE static void allocateAndFree(void) {
  release(malloc(200));
  escape(NULL);
}

NOINLINE static void lose(void) { escape(make(200)); }

int main(int argc, char** argv) {
  if (hasWord(argc, argv, "dlsym")) {
    void* const libc = dlopen("libc.so.6", RTLD_NOW);
    make = dlsym(libc, "malloc");
    release = dlsym(libc, "free");
  } else if (!hasWord(argc, argv, "internal")) {
    void* const plugin = dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
    make = dlsym(plugin, "pluginMake");
    release = dlsym(plugin, "pluginFree");
  }
  for (int i = 0; i < 100; ++i) {
    allocateAndFree();
    lose();
  }
  scrub();
  return 0;
}
#endif
