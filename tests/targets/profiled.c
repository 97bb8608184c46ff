// Allocates in known ways, for a profile of the whole run.
//   profiled          churns, has a spike, and ends
//   profiled threads  churns in 40 threads at once
//   profiled creep    grows for as many ticks of the clock as fill the recorder's timeline twice
//   profiled hold     holds and loses many blocks, and waits
#include "target.h"

enum { kHeld = 60000, kThreads = 40 };

void* g_small[kHeld];
void* g_mixed[kHeld];
static pthread_barrier_t barrier;

typedef void* Block;
#define ALLOCATOR(name)              \
  NOINLINE Block name(size_t size) { \
    void* block = malloc(size);      \
    escape(block);                   \
    escape(#name);                   \
    return block;                    \
  }
ALLOCATOR(temporary)
ALLOCATOR(paired)
ALLOCATOR(spike)
ALLOCATOR(steady)
ALLOCATOR(creep)
ALLOCATOR(small)
ALLOCATOR(mostly)
ALLOCATOR(seldom)
ALLOCATOR(lose)

NOINLINE void* regrow(void* old, size_t size) {
  void* block = realloc(old, size);
  escape(block);
  return block;
}

static void* churn(void* unused) {
  for (int i = 0; i < 5000; ++i) free(temporary(100));
  for (int i = 0; i < 1000; ++i) {
    void* first = paired(24);
    void* second = paired(3000);
    free(first);
    free(second);
  }
  void* block = NULL;
  for (int i = 1; i <= 50; ++i) block = regrow(block, 10 * i);
  free(block);
  return unused;
}

static void* churnTogether(void* unused) {
  churn(NULL);
  pthread_barrier_wait(&barrier);
  return unused;
}

static void hold(void) {
  for (int i = 0; i < kHeld; ++i) {
    g_small[i] = memset(small(200), 0, 200);
    g_mixed[i] = memset(i % 4 != 0 ? mostly(400) : seldom(400), 0, 400);
    memset(lose(72), 0, 72);
    free(temporary(100));
  }
  steady(1 << 20);
  scrub();
  announceAndWait();
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  if (hasWord(argc, argv, "hold")) {
    hold();
  } else if (hasWord(argc, argv, "threads")) {
    pthread_t threads[kThreads];
    pthread_barrier_init(&barrier, NULL, kThreads);
    for (int i = 0; i < kThreads; ++i) threads[i] = startThread(churnTogether, NULL);
    for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  } else if (hasWord(argc, argv, "creep")) {
    memset(steady(4 << 20), 1, 4 << 20);
    for (int i = 0; i < 260; ++i) {
      memset(creep(20000), 1, 20000);
      usleep(11000);
    }
  } else {
    churn(NULL);
    for (int i = 0; i < 1000; ++i) g_small[i] = spike(10000);
    for (int i = 0; i < 1000; ++i) free(g_small[i]);
    g_small[0] = steady(5000);
  }
  return 0;
}
