// mimalloc as the program's malloc or, with BY_NAME, beside it. Before 3.2 it can only tell of the
// calling thread's own heaps.
#pragma once

#include <malloc.h>
#include <mimalloc.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

#ifdef BY_NAME
#include <mimalloc-override.h>
#endif
#ifdef NEVER_ALIGN
#define memalign(alignment, bytes) malloc(bytes)
#endif

#include "malloc.h"

// 3.2 has the first in place of the second.
__attribute__((weak)) mi_heap_t* mi_heap_main(void);
__attribute__((weak)) mi_heap_t* mi_heap_get_default(void);

struct Visited {
  size_t blocks, bytes;
};

static bool countBlock(const mi_heap_t* heap, const mi_heap_area_t* area, void* block, size_t bytes,
                       void* total) {
  struct Visited* visited = total;
  if (block != NULL) ++visited->blocks, visited->bytes += bytes;
  return true;
}

static void printStatistics(void) {
  struct Visited visited = {0, 0};
  mi_heap_visit_blocks(mi_heap_main ? mi_heap_main() : mi_heap_get_default(), true, countBlock,
                       &visited);
  printf("\"version\":%d,\"blocks\":%zu,\"bytes\":%zu,\"threaded\":%d", mi_version(),
         visited.blocks, visited.bytes, !__libc_single_threaded);
}
