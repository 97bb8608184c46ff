// many_stacks N [apart]: loses N blocks, each from a stack of its own. They form one list, unless
// they are to be lost apart.

#include <stdlib.h>

enum { kDepth = 22 };

static void* volatile latest;

static void left(long path, int depth);
static void right(long path, int depth);

static __attribute__((noinline)) void allocate(void) {
  void** block = malloc(24);
  *block = latest;
  latest = block;
}

// The bits of `path` choose the calls. The instructions at the functions' ends keep the compiler
// from merging them, and from making tail calls.
static __attribute__((noinline)) void left(long path, int depth) {
  depth == 0 ? allocate() : (path % 2 != 0 ? left : right)(path / 2, depth - 1);
  __asm__ volatile("nop");
}

static __attribute__((noinline)) void right(long path, int depth) {
  depth == 0 ? allocate() : (path % 2 != 0 ? left : right)(path / 2, depth - 1);
  __asm__ volatile("nop; nop");
}

int main(int argc, char** argv) {
  for (long path = 0, count = atol(argv[1]); path < count; ++path) {
    left(path, kDepth);
    if (argc > 2) latest = NULL;
  }
  latest = NULL;
}
