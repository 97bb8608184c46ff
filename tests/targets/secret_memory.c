// It has a page from memfd_secret. With "holds", the only pointer to a block is there.
#include <sys/mman.h>

#include "target.h"

enum { kMemfdSecret = 447, kPage = 4096 };

NOINLINE static void hold(void** page) { *page = malloc(100); }

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  const int file = (int)syscall(kMemfdSecret, 0);
  if (file >= 0) {
    REQUIRE(ftruncate(file, kPage) == 0);
    void** page = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(page != MAP_FAILED);
    page[1] = page;
    if (hasWord(argc, argv, "holds")) hold(page);
  }
  void* once = malloc(1);
  escape(once);
  free(once);
  scrub();
  printf("{\"supported\": %d}\n", file >= 0);
  awaitLine();
}
