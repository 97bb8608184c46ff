// Loses one chunk of a pool that memwalk/pool.h describes.
#include <memwalk/pool.h>
#include <sys/mman.h>

enum { kPoolBytes = 4096 };

static memwalk_pool* pool;
static char* heap;

static void loseChunk(void) { memwalk_pool_alloc(pool, heap + 64, 30); }

int main(void) {
  heap = mmap(NULL, kPoolBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pool = memwalk_pool_create("objects");
  memwalk_pool_declare(pool, heap, kPoolBytes);
  loseChunk();
}
