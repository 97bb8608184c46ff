// Is large for the reason that its first argument names. With "fixed", it takes the advice that
// needs a change of code.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "target.h"

enum { kPage = 4096, kMiB = 1 << 20, kReadWrite = PROT_READ | PROT_WRITE, kThreads = 8 };

static int isFixed;
static long queued;  // by its own count
static sem_t finished;
static void* blocks[1 << 20];
void* volatile lastError;
void* volatile survivors[1 << 16];
char* volatile counters;
char* volatile dictionary;

static void* filled(size_t bytes) {
  void* const block = memset(malloc(bytes), 1, bytes);
  escape(block);
  return block;
}

static void fillAndFree(size_t count, size_t bytes) {
  for (size_t i = 0; i < count; ++i) blocks[i] = filled(bytes);
  lastError = lastError != NULL && isFixed ? lastError : filled(bytes);
  for (size_t i = 0; i < count; ++i) free(blocks[i]);
  memset(blocks, 0, count * sizeof blocks[0]);
}

static char* map(size_t bytes, int flags, int file) {
  char* const memory = mmap(NULL, bytes, kReadWrite, flags, file, 0);
  REQUIRE(memory != MAP_FAILED);
  return memory;
}

static void* finish(void) {
  sem_post(&finished);
  for (;;) pause();
}

// One at a time. They stay, and so each keeps its arena.
static void runThreads(void* (*job)(void*)) {
  sem_init(&finished, 0, 0);
  for (int i = 0; i < kThreads; ++i) {
    startThread(job, NULL);
    sem_wait(&finished);
  }
}

static void* useLargeBuffer(void* unused) {
  for (int round = 0; round < 2; ++round) free(filled(8 * kMiB));
  return finish();
}
static void arenaTops(void) { runThreads(useLargeBuffer); }

static void* useManyBlocks(void* unused) {
  static int thread;
  fillAndFree(4000, 2000);
  survivors[thread++] = lastError;
  return finish();
}
static void arenas(void) { runThreads(useManyBlocks); }

static void* useSmallBlocks(void* unused) {
  for (size_t i = 0; i < 400000; ++i) blocks[i] = filled(100);
  for (size_t i = 0; i < 400000; ++i) free(blocks[i]);
  memset(blocks, 0, sizeof blocks);
  return unused;
}
static void smallChunks(void) { pthread_join(startThread(useSmallBlocks, NULL), NULL); }

static void pinnedTop(void) {
  if (isFixed) lastError = filled(2000);
  fillAndFree(20000, 2000);
}

static void raisedThreshold(void) {
  free(filled(2 * kMiB));
  for (size_t i = 0; i < 40; ++i) {
    blocks[i] = filled(kMiB);
    survivors[i] = filled(2000);
  }
  for (size_t i = 0; i < 40; ++i) free(blocks[i]);
  memset(blocks, 0, 40 * sizeof blocks[0]);
}

static void keepSome(size_t count, size_t bytes, size_t every) {
  for (size_t i = 0; isFixed && i < count / every; ++i) survivors[i] = filled(bytes);
  for (size_t i = 0; i < count; ++i) blocks[i] = filled(bytes);
  for (size_t i = 0; i < count; ++i) {
    if (i % every == 0 && !isFixed) {
      survivors[i / every] = blocks[i];
    } else {
      free(blocks[i]);
    }
  }
  memset(blocks, 0, count * sizeof blocks[0]);
}

static void trim(void) {
  void (*const release)(void) = dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory");
  int (*const control)(const char*, void*, void*, void*, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
  if (release != NULL) release();
  if (control != NULL) control("arena.4096.purge", NULL, NULL, NULL, 0);
  malloc_trim(0);
}

static void sparseBlocks(void) {
  keepSome(200000, 256, 16);
  trim();
}

static void burst(void) {
  const int wasFixed = isFixed;
  isFixed = 0;
  keepSome(1000, 64 * 1024, 100);
  if (wasFixed) trim();
}

// Advice on a part of the heap, as NumPy gives for its arrays, splits the heap's mapping.
static void splitHeap(void) {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1024 * kMiB);
  char* const array = filled(40 * kMiB);
  REQUIRE(madvise((void*)((uintptr_t)(array + kMiB) & -kPage), kMiB, MADV_RANDOM) == 0);
  free(array);
  if (isFixed) trim();
}

// MADV_COLLAPSE does at once what khugepaged does after a while.
static void refilled(void) {
  enum { kCollapse = 25, kCount = 200, kEvery = 6 };
  if (isFixed) REQUIRE(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
  isFixed = 0;
  mallopt(M_MMAP_THRESHOLD, kMiB);
  keepSome(kCount, 320 * 1024, kEvery);
  trim();
  for (size_t i = 0; i < kCount / kEvery; ++i)
    madvise((void*)((uintptr_t)survivors[i] & -(2UL * kMiB)), 2 * kMiB, kCollapse);
}

static void lazilyFreed(void) {
  int (*const control)(const char*, void*, void*, void*, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
  keepSome(1000, 64 * 1024, 100);
  for (int i = 0; i < 20; ++i) {
    usleep(2000);
    control("arena.0.decay", NULL, NULL, NULL, 0);
  }
}

static _Atomic pid_t handler;

NOINLINE void* handleRequest(void* unused) {
  volatile char scratch[8192];
  for (size_t i = 0; i < sizeof scratch; i += 64) scratch[i] = 1;
  handler = gettid();
  return unused;
}

static void unjoined(void) {
  for (int i = 0; i < 100; ++i) {
    handler = 0;
    const pthread_t thread = startThread(handleRequest, NULL);
    while (handler == 0 || tgkill(getpid(), handler, 0) == 0) sched_yield();
    if (isFixed) pthread_join(thread, NULL);
  }
}

static void* useMuchStack(void* unused) {
  if (isFixed) {
    free(filled(4 * kMiB));
  } else {
    escape(memset(alloca(4 * kMiB), 1, 4 * kMiB));
  }
  return finish();
}
static void deepStacks(void) {
  mallopt(M_MMAP_THRESHOLD, kMiB);
  runThreads(useMuchStack);
}

static void pageTables(void) {
  const size_t step = 2 * kMiB;
  char* const pool = map(6000 * step, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  madvise(pool, 6000 * step, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < 6000; ++i) {
    char* const page = pool + (isFixed ? 0 : i * step);
    *page = 1;
    madvise(page, kPage, MADV_DONTNEED);
  }
}

static void writeFiles(int (*create)(void)) {
  for (int i = 0; i < 10; ++i) {
    const int file = create();
    REQUIRE(ftruncate(file, 4 * kMiB) == 0);
    char* const memory = memset(map(4 * kMiB, MAP_SHARED, file), 1, 4 * kMiB);
    if (i == 0) continue;  // this one is in the RSS
    munmap(memory, 4 * kMiB);
    const int second = dup(file);
    if (isFixed) close(file), close(second);
  }
}
static int createMemfd(void) { return memfd_create("frame", 0); }
static void memfds(void) { writeFiles(createMemfd); }
static int createInTmpfs(void) { return open("/dev/shm", O_TMPFILE | O_RDWR, 0600); }
static void deletedFiles(void) { writeFiles(createInTmpfs); }
static int createOnDisk(void) { return open(".", O_TMPFILE | O_RDWR, 0600); }
static void filesOnDisk(void) { writeFiles(createOnDisk); }

static void fillQueues(void (*connectEnds)(int[2])) {
  static char data[1 << 16];
  for (long sent = 0; sent < 24 * kMiB;) {
    int ends[2];
    connectEnds(ends);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    long waiting = 0;
    for (long bytes; (bytes = write(ends[1], data, sizeof data)) > 0;) waiting += bytes;
    sent += waiting;
    for (; isFixed && waiting > 0;) waiting -= read(ends[0], data, sizeof data);
    queued += waiting;
  }
}
static void connectByTcp(int ends[2]) {
  static struct sockaddr_in address;
  static int listener;
  socklen_t size = sizeof address;
  if (listener == 0) {
    address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, (void*)&address, size) == 0 && listen(listener, 8) == 0);
    getsockname(listener, (void*)&address, &size);
  }
  ends[1] = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(connect(ends[1], (void*)&address, size) == 0);
  ends[0] = accept(listener, NULL, NULL);
}
static void tcpQueues(void) { fillQueues(connectByTcp); }
static void connectLocally(int ends[2]) { REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0); }
static void unixQueues(void) { fillQueues(connectLocally); }
static void connectByPipe(int ends[2]) {
  REQUIRE(pipe(ends) == 0);
  fcntl(ends[1], F_SETPIPE_SZ, kMiB);
}
static void pipes(void) { fillQueues(connectByPipe); }

static int createImage(size_t bytes) {
  const int file = open("image.bin", O_CREAT | O_RDWR, 0600);
  REQUIRE(ftruncate(file, bytes) == 0);
  return file;
}

static void readThrough(volatile char* memory, size_t bytes) {
  for (size_t i = 0; i < bytes; i += kPage) (void)memory[i];
}

static void mappings(void) {
  const int file = createImage(4 * kPage);
  for (int i = 0; i < 2000; ++i) {
    char* const image = map(4 * kPage, MAP_PRIVATE, file);
    readThrough(image, 4 * kPage);
    if (isFixed) munmap(image, 4 * kPage);
  }
}

NOINLINE void anonymousMappings(void) {
  for (int i = 0; i < 40; ++i) {
    char* const buffer = memset(map(kMiB, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, kMiB);
    if (isFixed) munmap(buffer, kMiB);
  }
}

static void mappedFile(void) {
  char* const image = map(40 * kMiB, MAP_PRIVATE, createImage(40 * kMiB));
  readThrough(image, 40 * kMiB);
  if (isFixed) madvise(image, 40 * kMiB, MADV_DONTNEED);
}

static void lose(void) {
  for (int i = 0; i < 20000; ++i) {
    void* const block = filled(2000);
    if (isFixed) free(block);
  }
  scrub();
}

static void continueInChild(void) {
  if (fork() == 0) return (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
  wait(NULL);
  _exit(0);
}

// It writes on the next line of input.
static void worker(void) {
  counters = filled(40 * kMiB);
  dictionary = filled(20 * kMiB);
  continueInChild();
  printf("{\"pid\": %d}\n", getpid());
  awaitLine();
  for (size_t i = 0; i < 40 * kMiB / kPage; ++i) ++counters[isFixed ? i : i * kPage];
}

// Both take the same addresses after the fork, and nothing there was ever shared.
static void independentWorker(void) {
  int ready[2];
  REQUIRE(pipe(ready) == 0);
  const pid_t child = fork();
  counters = memset(malloc(40 * kMiB), child == 0 ? 1 : 2, 40 * kMiB);
  if (child == 0) return (void)(prctl(PR_SET_PDEATHSIG, SIGKILL), read(ready[0], ready, 1));
  write(ready[1], "", 1);
  wait(NULL);
  _exit(0);
}

static void sharedByMany(void) {
  const size_t bytes = 128 * kMiB;
  char* const cache = memset(map(bytes, MAP_SHARED | MAP_ANONYMOUS, -1), 1, bytes);
  int ready[2];
  REQUIRE(pipe(ready) == 0);
  for (int i = 0; i < (isFixed ? 4 : 64); ++i) {
    if (fork() == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      readThrough(cache, bytes);
      write(ready[1], "", 1);
      for (;;) pause();
    }
    read(ready[0], &(char){0}, 1);
  }
}

// The child has the stacks of its parent's threads, which never ran in it.
static void* idle(void* unused) { return finish(); }
static void forkWithThreads(void) {
  for (int i = 0; i < 5; ++i) runThreads(idle);
  continueInChild();
}

#define CAUSE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*provoke)(void);
} kCauses[] = {CAUSE(arenaTops),
               CAUSE(arenas),
               CAUSE(smallChunks),
               CAUSE(pinnedTop),
               CAUSE(raisedThreshold),
               CAUSE(sparseBlocks),
               CAUSE(burst),
               CAUSE(splitHeap),
               CAUSE(refilled),
               CAUSE(lazilyFreed),
               CAUSE(unjoined),
               CAUSE(deepStacks),
               CAUSE(pageTables),
               CAUSE(memfds),
               CAUSE(deletedFiles),
               CAUSE(filesOnDisk),
               CAUSE(tcpQueues),
               CAUSE(unixQueues),
               CAUSE(pipes),
               CAUSE(mappings),
               CAUSE(anonymousMappings),
               CAUSE(mappedFile),
               CAUSE(lose),
               CAUSE(worker),
               CAUSE(sharedByMany),
               CAUSE(independentWorker),
               CAUSE(forkWithThreads)};

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  isFixed = hasWord(argc, argv, "fixed");
  for (size_t i = 0; i < sizeof kCauses / sizeof kCauses[0]; ++i) {
    if (strcmp(argv[1], kCauses[i].name) == 0) kCauses[i].provoke();
  }
  printf("{\"pid\": %d, \"queued\": %ld}\n", getpid(), queued);
  awaitLine();
  return 0;
}
