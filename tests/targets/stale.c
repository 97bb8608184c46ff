// stale LIBRARY CASE... [exit]: it loses one block of 1,000 bytes, and a stale pointer to that is
// left in the place that CASE names. It also keeps one of 2,000 bytes in a like place that is live.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/io_uring.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "target.h"

enum { kLost = 1000, kKept = 2000 };

static __thread void* volatile programTls;
static void* library;
static sem_t done;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

// Leaves the address in the frames of whatever its caller calls next, at every so many words.
NOINLINE static void loseInDeadFrame(int step) {
  void* volatile copies[128];
  void* const block = calloc(1, kLost);
  for (int i = 0; i < 128; ++i) copies[i] = i % step == step / 2 ? block : NULL;
}

static void* idleAfterLosing(void* unused) {
  void* volatile kept = calloc(1, kKept);
  pthread_mutex_lock(&lock);
  sem_post(&done);
  loseInDeadFrame(1);
  for (;; escape(kept)) pthread_cond_wait(&never, &lock);
  return unused;
}

static void* sleepAfterLosing(void* unused) {
  void* const kept = calloc(1, kKept);
  sem_post(&done);
  loseInDeadFrame(1);
  for (;; escape(kept)) sleep(600);
  return unused;
}

// The kernel's worker gets this thread's thread pointer.
static void* sleepBesideRingWorker(void* unused) {
  struct io_uring_params polled = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1};
  REQUIRE(syscall(SYS_io_uring_setup, 8, &polled) >= 0);
  return sleepAfterLosing(unused);
}

NOINLINE static void exitUnderBuffers(int number) {
  char line[256];
  int counts[64];
  counts[0] = snprintf(line, sizeof line, "{\"line\":%d}", number);
  escape(counts);
  void* const kept = calloc(1, kKept);
  memcpy(line + 128, &kept, sizeof kept);
  puts(line);
  scrub();
  exit(0);
}

static void* inProgramTls(void* bytes) {
  programTls = calloc(1, (size_t)bytes);
  return NULL;
}

static void* inLibraryTls(void* bytes) {
  *(void**)dlsym(library, "libraryTls") = calloc(1, (size_t)bytes);
  return NULL;
}

static void endThread(void* (*store)(void*), int argc, char** argv) {
  store((void*)kKept);
  const pthread_t thread = startThread(store, (void*)kLost);
  if (hasWord(argc, argv, "joined")) pthread_join(thread, NULL);
  if (hasWord(argc, argv, "detached")) pthread_detach(thread);
  for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;) usleep(1000);
}

// A recycled buffer held a pointer to just past the block, and text has overwritten its low byte.
NOINLINE static void loseUnderText(void) {
  static char* volatile text;
  static void* volatile kept;
  char* const block = aligned_alloc(256, kLost);
  memset(block, 0, kLost);
  kept = calloc(1, kKept);
  text = malloc(64);
  memset(text, 's', 64);
  char* const stale = block + 256 + 8;
  memcpy(text + 32, &stale, sizeof stale);
  text[32] = '\0';
}

static void* outliveFirstThread(void* first) {
  static void* volatile kept;
  kept = calloc(1, kKept);
  while (pthread_getcpuclockid((pthread_t)first, &(clockid_t){0}) == 0) usleep(1000);
  exit(0);
}

#define CASE(name) hasWord(argc, argv, name)

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  library = dlopen(argv[1], RTLD_NOW);
  sem_init(&done, 0, 0);
  if (CASE("idle") || CASE("sleeping") || CASE("ring-worker")) {
    startThread(CASE("idle")       ? idleAfterLosing
                : CASE("sleeping") ? sleepAfterLosing
                                   : sleepBesideRingWorker,
                NULL);
    sem_wait(&done);
    usleep(100000);
  }
  if (CASE("program-tls")) endThread(inProgramTls, argc, argv);
  if (CASE("library-tls")) endThread(inLibraryTls, argc, argv);
  if (CASE("text")) loseUnderText();
  if (CASE("first-thread")) inProgramTls((void*)kLost);
  scrub();
  if (CASE("first-thread")) {
    startThread(outliveFirstThread, (void*)pthread_self());
    pthread_exit(NULL);
  }
  if (CASE("buffers")) {
    loseInDeadFrame(32);
    exitUnderBuffers(argc);
  }
  if (!CASE("exit")) announceAndWait();
}
