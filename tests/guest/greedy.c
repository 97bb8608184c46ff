// Takes memory or tasks until the kernel says no. It is for the guest alone: nothing else stops it.
//
//   greedy mmap|malloc KIB   blocks of that size, untouched
//   greedy fork KIB          one such block, and then a child
//   greedy touch             memory, all of it touched
//   greedy children|threads
//   greedy hold KIB          touches that much, loses three blocks, and waits
//   greedy workers KIB       the same, after forking three workers that each touch 4 MiB more
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../targets/target.h"

static void* volatile kept;

static void* map(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

NOINLINE static void* touch(size_t bytes) {
  void* const block = malloc(bytes);
  REQUIRE(block != NULL);
  escape(memset(block, 1, bytes));
  return block;
}

static void* idle(void* unused) {
  pause();
  return unused;
}

// They end with their parent.
static int startChildren(void) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  for (pid_t child; (child = fork()) != 0;) {
    if (child < 0) return 1;
  }
  close(ends[1]);
  return (int)read(ends[0], ends, 1);
}

static int startThreads(void) {
  pthread_t thread;
  while (pthread_create(&thread, NULL, idle, NULL) == 0) continue;
  return 1;
}

static void startWorker(void) {
  static void* volatile own;
  int ready[2];
  REQUIRE(pipe(ready) == 0);
  if (fork() != 0) return REQUIRE(read(ready[0], ready, 1) == 1);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  own = touch(4 << 20);
  REQUIRE(write(ready[1], "", 1) == 1);
  for (;;) pause();
}

static int hold(size_t bytes, int workers) {
  kept = touch(bytes);
  while (workers-- > 0) startWorker();
  for (int i = 0; i < 3; ++i) touch(1000);
  scrub();
  puts("{}");
  fflush(stdout);
  return pause();
}

#define MODE(name) (strcmp(argv[1], name) == 0)

int main(int argc, char** argv) {
  REQUIRE(argc > 1 && access("/in-guest", F_OK) == 0);
  useStaticOutputBuffer();
  const size_t bytes = argc > 2 ? strtoull(argv[2], NULL, 10) << 10 : 0;
  if (MODE("fork")) return map(bytes) != MAP_FAILED && fork() < 0;
  if (MODE("children")) return startChildren();
  if (MODE("threads")) return startThreads();
  if (MODE("hold")) return hold(bytes, 0);
  if (MODE("workers")) return hold(bytes, 3);
  while (MODE("touch")) touch(1 << 20);
  while (MODE("mmap") && map(bytes) != MAP_FAILED) continue;
  while (MODE("malloc") && (kept = malloc(bytes)) != NULL) continue;
  return 1;
}
