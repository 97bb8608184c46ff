// A pre-forking server: workers WORKERS TABLE_MIB. The master loads a table and maps 8 MiB of
// shared memory. Each worker touches that too, keeps 1 MiB of its own, and loses three blocks of
// 1,000 bytes. It then takes commands, and answers each with the pids of its workers, the oldest
// first.
//
//   fork       starts another worker
//   kill       ends the oldest
//   grow MIB   each worker keeps that much more
//   swell MIB  only the oldest does
//   free MIB   each worker frees that much below a block that it keeps
//   reload     the master writes to all of the table
#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "target.h"

enum { kMiB = 1 << 20, kSharedBytes = 8 * kMiB, kMostWorkers = 256, kEntryBytes = 32 << 10 };

struct Entry {
  struct Entry* next;
};

char* g_table;
struct Entry* g_cache;

static char* shared;
static pid_t workers[kMostWorkers];
static int oldest, count;
static int done[2];

NOINLINE static void* touched(size_t bytes) {
  void* const block = malloc(bytes);
  REQUIRE(block != NULL);
  escape(memset(block, 1, bytes));
  return block;
}

static void addEntries(struct Entry** list, int mib) {
  for (int i = 0; i < mib * (kMiB / kEntryBytes); ++i) {
    struct Entry* const entry = touched(kEntryBytes);
    entry->next = *list;
    *list = entry;
  }
}

static void freeBelowKept(int mib) {
  struct Entry* list = NULL;
  addEntries(&list, mib);
  addEntries(&g_cache, 1);
  for (struct Entry* next; list != NULL; list = next) {
    next = list->next;
    free(list);
  }
}

static sigset_t orders(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  sigaddset(&set, SIGUSR2);
  return set;
}

static void work(void) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  memset(shared, 2, kSharedBytes);
  for (int i = 0; i < 3; ++i) touched(1000);
  addEntries(&g_cache, 1);
  const sigset_t set = orders();
  for (siginfo_t order;;) {
    scrub();
    REQUIRE(write(done[1], "", 1) == 1);
    while (sigwaitinfo(&set, &order) < 0) continue;
    if (order.si_signo == SIGUSR1) {
      addEntries(&g_cache, order.si_value.sival_int);
    } else {
      freeBelowKept(order.si_value.sival_int);
    }
  }
}

static void awaitWorker(void) {
  char byte;
  REQUIRE(read(done[0], &byte, 1) == 1);
}

static void addWorker(void) {
  REQUIRE(count < kMostWorkers && (workers[count] = fork()) >= 0);
  if (workers[count++] == 0) work();
  awaitWorker();
}

static void tell(int end, int signal, int mib) {
  for (int i = oldest; i < end; ++i) {
    REQUIRE(sigqueue(workers[i], signal, (union sigval){.sival_int = mib}) == 0);
    awaitWorker();
  }
}

static void answer(void) {
  printf("{\"workers\": [");
  for (int i = oldest; i < count; ++i) printf("%s%d", i == oldest ? "" : ", ", workers[i]);
  puts("]}");
  fflush(stdout);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3 && pipe(done) == 0);
  useStaticOutputBuffer();
  const sigset_t set = orders();
  sigprocmask(SIG_BLOCK, &set, NULL);
  const size_t tableBytes = (size_t)atoi(argv[2]) * kMiB;
  g_table = touched(tableBytes);
  shared = mmap(NULL, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(shared != MAP_FAILED);
  while (count < atoi(argv[1])) addWorker();

  char line[64];
  for (int mib; answer(), fgets(line, sizeof line, stdin) != NULL;) {
    if (strcmp(line, "fork\n") == 0) addWorker();
    if (strcmp(line, "reload\n") == 0) memset(g_table, 3, tableBytes);
    if (strcmp(line, "kill\n") == 0 && kill(workers[oldest], SIGKILL) == 0)
      waitpid(workers[oldest++], NULL, 0);
    if (sscanf(line, "grow %d", &mib) == 1) tell(count, SIGUSR1, mib);
    if (sscanf(line, "swell %d", &mib) == 1) tell(oldest + 1, SIGUSR1, mib);
    if (sscanf(line, "free %d", &mib) == 1) tell(count, SIGUSR2, mib);
  }
  return 0;
}
