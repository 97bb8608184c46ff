// A library whose constructor describes one block to Valgrind, and loses it.
#include <sys/mman.h>
#include <valgrind/memcheck.h>

static void loseChunk(void) {
  char* const arena = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  VALGRIND_MALLOCLIKE_BLOCK(arena + 64, 24, 0, 1);
}

__attribute__((constructor)) static void start(void) { loseChunk(); }
