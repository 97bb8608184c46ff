// Threads describe blocks to Valgrind while the first thread forks children that do so too. It
// loses one block.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

enum { kThreads = 3, kBlocks = 500, kBlockBytes = 16, kRounds = 20 };

static char arenas[kThreads + 1][kBlocks][kBlockBytes];

// The bytes of a request, as a constant beside the code.
__attribute__((section(".text.constant"), used)) static const volatile char kLookalike[] =
    "\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33\x48\x87\xdb";

static void* churn(void* arena) {
  char(*const blocks)[kBlockBytes] = arena;
  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; i < kBlocks; ++i) VALGRIND_MALLOCLIKE_BLOCK(blocks[i], kBlockBytes, 0, 1);
    for (int i = 0; i < kBlocks; ++i) VALGRIND_FREELIKE_BLOCK(blocks[i], 0);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, churn, arenas[i]);
  int status = 0;
  for (int i = 0; i < 5 && status == 0; ++i) {
    if (fork() == 0) _exit(churn(arenas[kThreads]) != NULL);
    wait(&status);
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  VALGRIND_MALLOCLIKE_BLOCK(arenas[kThreads][7], 9, 0, 1);
  return status != 0 || kLookalike[1] != '\xc1';
}
