// Its stack's mapping reaches 7.5 MiB. With "used" it has written all of that, and else one page,
// as Ruby does when it starts.
#include <sys/prctl.h>

#include "target.h"

NOINLINE static void extend(int writesAll) {
  volatile char frame[7680 << 10];
  for (size_t i = 0; i < (writesAll ? sizeof frame : 1); i += 4096) frame[i] = 1;
}

int main(int argc, char** argv) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  extend(hasWord(argc, argv, "used"));
  announceAndWait();
}
