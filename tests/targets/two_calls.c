// two_calls BLOCKS: it loses that many blocks from each of two calls that share a source line.
#include "target.h"

NOINLINE static void lose(void) { escape(malloc(100)), escape(malloc(100)); }

int main(int argc, char** argv) {
  for (long left = strtol(argv[argc - 1], NULL, 10); left > 0; --left) lose();
  announceAndWait();
}
