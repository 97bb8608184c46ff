// usage: bus_errors WAY DAMAGE EVENT
// Treats SIGBUS in some WAY. Allocates before and after the shell command DAMAGE, which may
// truncate its recording. Then it meets a SIGBUS of its own. All along it prints what it can see of
// signals.
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "target.h"

static const char *way, *damage, *event;
static char* volatile lostPage;
static void* volatile kept;
static volatile bool isDone;
static sigjmp_buf recovery;

static bool is(const char* text, const char* name) { return strcmp(text, name) == 0; }

NOINLINE static void fill(void) {
  for (int i = 0; i < 2000; ++i) free(kept), kept = malloc(40 + i);
}

// NOLINTBEGIN(bugprone-signal-handler): no signal here interrupts stdio
static void describe(const char* when) {
  struct sigaction action;
  struct sigaction other;
  sigset_t mask;
  sigset_t pending;
  sigaction(SIGBUS, NULL, &action);
  sigaction(SIGUSR1, NULL, &other);
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  sigpending(&pending);
  const int flags = SA_SIGINFO | SA_RESETHAND | SA_RESTART | SA_NODEFER | SA_ONSTACK;
  const uintptr_t handlers[] = {(uintptr_t)action.sa_handler, (uintptr_t)other.sa_handler};
  for (int i = 0; i < 2; ++i)
    printf("%ld ", (long)(handlers[i] < 2 ? handlers[i] : handlers[i] - (uintptr_t)describe));
  printf("flags %x blocked %d pending %d %s\n", action.sa_flags & flags, sigismember(&mask, SIGBUS),
         sigismember(&pending, SIGBUS), when);
}

static void onPlain(int number) {
  describe("in the handler");
  siglongjmp(recovery, 1);
}

static void onDetailed(int number, siginfo_t* info, void* context) {
  printf("code %d, at the page: %d\n", info->si_code, info->si_addr == lostPage);
  onPlain(number);
}

// NOLINTEND(bugprone-signal-handler)

static void onOther(int number) { fill(); }

static void* churn(void* unused) {
  while (!isDone) {
    void* const block = malloc(100);
    escape(block);
    free(block);
  }
  return unused;
}

static void* describeThread(void* unused) {
  describe("in a new thread");
  return unused;
}

static void prepare(void) {
  struct sigaction action = {.sa_sigaction = onDetailed, .sa_flags = SA_SIGINFO};
  sigset_t all;
  sigfillset(&all);
  if (is(way, "once")) action.sa_flags |= SA_RESETHAND | SA_NODEFER;
  if (is(way, "sigaction") || is(way, "once") || is(way, "blocked"))
    sigaction(SIGBUS, &action, NULL);
  if (is(way, "signal")) printf("was default: %d\n", signal(SIGBUS, onPlain) == SIG_DFL);
  if (is(way, "ignored")) signal(SIGBUS, SIG_IGN);
  if (is(way, "reset")) {
    for (int number = 1; number < 32; ++number) signal(number, SIG_DFL);
  }
  if (is(way, "blocked") || is(way, "threads")) pthread_sigmask(SIG_BLOCK, &all, NULL);
  if (is(way, "raw")) {
    syscall(SYS_rt_sigaction, SIGBUS, (long[8]){0}, NULL, 8);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8);
  }
  if (is(way, "handler"))
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = onOther, .sa_mask = all}, NULL);
}

static void meetEvent(char* program) {
  if (is(event, "fault")) *lostPage = 1;
  if (is(event, "kill")) kill(getpid(), SIGBUS);
  if (is(event, "exec")) execl(program, program, NULL);
}

int main(int count, char** arguments) {
  setvbuf(stdout, NULL, _IONBF, 0);
  if (count == 1) return describe("after exec"), 0;
  way = arguments[1], damage = arguments[2], event = arguments[3];
  lostPage = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0);
  describe("at first");
  prepare();
  pthread_t threads[4];
  fill();
  pthread_create(threads, NULL, describeThread, NULL);
  pthread_join(threads[0], NULL);
  for (int i = 0; is(way, "threads") && i < 4; ++i) pthread_create(&threads[i], NULL, churn, NULL);
  fill();
  REQUIRE(system(damage) == 0);
  if (is(way, "handler")) raise(SIGUSR1);
  fill();
  isDone = true;
  for (int i = 0; is(way, "threads") && i < 4; ++i) pthread_join(threads[i], NULL);
  describe("after the damage");
  for (int round = 0; round < 2; ++round) {
    if (sigsetjmp(recovery, 1) == 0) fill(), meetEvent(arguments[0]);
    describe("after the event");
  }
  kept = malloc(5050);
  if (is(event, "sigkill")) raise(SIGKILL);
}
