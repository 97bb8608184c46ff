// One function leaks a block. With an argument it leaks 1,000 of that size from another line as
// well, and with two, from that line alone. -DMOVED moves its lines and its addresses.
#include "target.h"

#ifdef MOVED
#line 500
#endif

NOINLINE void work(int argc, char** argv) {
#ifdef MOVED
  escape(getenv("HOME"));
#endif
  if (argc < 3) escape(new char[16]);
  for (int i = 0; argc > 1 && i < 1000; ++i) escape(new char[strtoul(argv[1], nullptr, 10)]);
}

int main(int argc, char** argv) {
  work(argc, argv);
  scrub();
}
