// Forks while three threads each hold a block, which they free later. The child waits for a line.
//
//   fork_threads stack|register|key [leak] [thread-leak] [from-thread]
//
// The first word says where a thread keeps its pointer. With `leak` the child loses a block, and
// with `thread-leak` a new thread of the child's does.
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

enum { kThreads = 3, kHeldBytes = 1234, kLostBytes = 776 };

static int count;
static char** words;
static int gate[2];
static pthread_key_t key;
static pthread_barrier_t holding;

static void awaitGate(void) {
  char byte = 0;
  pthread_barrier_wait(&holding);
  REQUIRE(read(gate[0], &byte, 1) == 1);
}

NOINLINE static void holdOnStack(void) {
  void* volatile block = malloc(kHeldBytes);
  awaitGate();
  free(block);
}

// Only between these two statements is the address anywhere as it is, and then in a register.
NOINLINE static void holdInRegister(void) {
  const volatile uintptr_t secret = hidden((uintptr_t)malloc(kHeldBytes));
  char byte = 0;
  scrub();
  pthread_barrier_wait(&holding);
  long result = SYS_read;
  __asm__ volatile("mov %[secret], %%rbx; not %%rbx; syscall"
                   : "+a"(result)
                   : [secret] "m"(secret), "D"((long)gate[0]), "S"(&byte), "d"(1L)
                   : "rbx", "rcx", "r11", "memory");
  free((void*)hidden(secret));
}

NOINLINE static void setKey(void) { pthread_setspecific(key, malloc(kHeldBytes)); }

static void* hold(void* unused) {
  if (hasWord(count, words, "stack")) holdOnStack();
  if (hasWord(count, words, "register")) holdInRegister();
  if (hasWord(count, words, "key")) {
    setKey();
    scrub();
    awaitGate();
  }
  return unused;
}

NOINLINE static void* lose(void* unused) {
  escape(malloc(kLostBytes));
  return unused;
}

static void* forkAndWait(void* unused) {
  void* volatile first = malloc(1);  // gives this thread an arena of its own
  free(first);
  pthread_barrier_wait(&holding);
  if (fork() == 0) {
    prctl(0x59616d61, -1L);  // PR_SET_PTRACER_ANY
    if (hasWord(count, words, "leak")) lose(NULL);
    if (hasWord(count, words, "thread-leak")) pthread_join(startThread(lose, NULL), NULL);
    printf("{\"pid\": %d}\n", getpid());
    scrub();
    awaitLine();
    exit(0);
  }
  wait(NULL);
  REQUIRE(write(gate[1], "xxx", kThreads) == kThreads);
  return unused;
}

int main(int argc, char** argv) {
  count = argc;
  words = argv;
  useStaticOutputBuffer();
  REQUIRE(pipe(gate) == 0 && pthread_key_create(&key, free) == 0);
  pthread_barrier_init(&holding, NULL, kThreads + 1);
  const int isFromThread = hasWord(argc, argv, "from-thread");
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i)
    threads[i] = startThread(i == 0 && isFromThread ? forkAndWait : hold, NULL);
  isFromThread ? hold(NULL) : forkAndWait(NULL);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  return 0;
}
