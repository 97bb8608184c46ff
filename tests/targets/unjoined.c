// Starts so many threads, which end and are never joined, and as many that are joined or detached.
#include "target.h"

static void* work(void* unused) { return unused; }

int main(int argc, char** argv) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 8 << 20);
  for (int i = 0; i < 3 * atoi(argv[1]); ++i) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, work, NULL) == 0);
    if (i % 3 == 1) pthread_join(thread, NULL);
    if (i % 3 == 2) pthread_detach(thread);
  }
  announceAndWait();
  return 0;
}
