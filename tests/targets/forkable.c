// Watches for every way in which an injected clone could show. At each SIGUSR1, it prints what it
// has seen.
//
// spinning   the main thread computes with every vector register, and is never in a system call
// sleeping   the main thread is in a long nanosleep
// suspended  it is in sigsuspend, with another signal mask
// coroutine  it sleeps on a small stack that lies within its own
// deep       its stack has been used to the very end
// dispatch   it may have its system calls raise SIGSYS
// seccomp    any clone would kill the process
// container  only a clone into a new namespace would
// pinned     it has registered a buffer with io_uring
// no-children  it may start no more processes
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

struct Sightings {
  int signals, wakeUps, impostors, damage, rounds;
};

static volatile struct Sightings* seen;  // shared, so that a clone which ran would show here
static pid_t self;
static char signalStack[65536];

static void onSignal(int signal) {
  if (signal == SIGCHLD) ++seen->signals;
  if (getpid() != self) ++seen->impostors;
}

static void checkOwnState(void) {
  sigset_t mask;
  stack_t stack;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  sigaltstack(NULL, &stack);
  if (!sigismember(&mask, SIGUSR2) || sigismember(&mask, SIGUSR1) || stack.ss_sp != signalStack)
    ++seen->damage;
  if (getpid() != self) ++seen->impostors;
  ++seen->rounds;
}

typedef uint32_t Lanes __attribute__((vector_size(32)));

__attribute__((target("avx2"))) static void spin(void) {
  Lanes sums = {1, 2, 3, 4, 5, 6, 7, 8};
  long double exact = 0;
  uint32_t steps = 0;
  for (; steps < 20000000; ++steps) {
    sums += (Lanes){1, 2, 3, 4, 5, 6, 7, 8};
    exact += 1;
    __asm__ volatile("" : "+x"(sums), "+t"(exact));
  }
  for (uint32_t lane = 0; lane < 8; ++lane) seen->damage += sums[lane] != (lane + 1) * (steps + 1);
  seen->damage += exact != steps;
}

// Each holds the only pointer to a block, and a child of a fork would not have it as it is now.
NOINLINE static void keepWhereForkLosesIt(void) {
  const int advice[] = {MADV_DONTFORK, MADV_WIPEONFORK, MADV_NORMAL};
  for (int i = 0; i < 3; ++i) {
    void** page = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
                       (i == 2 ? MAP_SHARED : MAP_PRIVATE) | MAP_ANONYMOUS, -1, 0);
    REQUIRE(madvise(page, 4096, advice[i]) == 0);
    *page = malloc(1000);
  }
}

static void forbidClone(unsigned withFlags) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, withFlags, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void pinMemory(void) {
  static char buffer[8192];
  const long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
  const struct iovec pinned = {buffer, sizeof buffer};
  REQUIRE(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &pinned, 1) == 0);
}

static void printSightings(void) {
  printf(
      "{\"signals\":%d,\"wake_ups\":%d,\"impostors\":%d,\"damage\":%d,\"rounds\":%d,\"children\":%"
      "d}\n",
      seen->signals, seen->wakeUps, seen->impostors, seen->damage, seen->rounds,
      waitpid(-1, NULL, WNOHANG) >= 0);
  fflush(stdout);
}

// From a handler, since a second thread would be borrowed in place of the one under test.
static void answer(int signal) {
  (void)signal;
  printSightings();
}

static volatile char* canary;

static void sleepAndCheckCanary(void) {
  for (;; checkOwnState()) {
    pause();
    for (int i = 0; i < 16384; ++i) seen->damage += canary[i] != 7;
  }
}

NOINLINE static void switchFromBelow(ucontext_t* coroutine) {
  volatile char live[16384];
  for (int i = 0; i < 16384; ++i) live[i] = 7;
  canary = live;
  setcontext(coroutine);
}

static void runCoroutine(void) {
  static ucontext_t coroutine;
  char stack[1024];
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&coroutine, sleepAndCheckCanary, 0);

  switchFromBelow(&coroutine);
}

NOINLINE static void dirtyStack(void) {
  char deep[300000];
  escape(memset(deep, 1, sizeof deep));
}

#define MODE(name) hasWord(argc, argv, name)

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  self = getpid();
  seen = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  keepWhereForkLosesIt();
  scrub();
  signal(SIGCHLD, onSignal);
  signal(SIGWINCH, onSignal);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = answer, .sa_flags = SA_ONSTACK}, NULL);
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR2);
  sigprocmask(SIG_SETMASK, &mask, NULL);
  sigaltstack(&(stack_t){.ss_sp = signalStack, .ss_size = sizeof signalStack}, NULL);
  if (MODE("seccomp")) forbidClone(~0U);
  if (MODE("container")) forbidClone(CLONE_NEWUSER);
  if (MODE("pinned")) pinMemory();
  if (MODE("no-children")) setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0});
  static char allowed = 0;
  if (MODE("dispatch")) REQUIRE(prctl(PR_SET_SYSCALL_USER_DISPATCH, 1, 0, 0, &allowed) == 0);
  if (MODE("deep")) dirtyStack();
  printSightings();
  if (MODE("coroutine")) runCoroutine();
  for (sigemptyset(&mask);; checkOwnState()) {
    if (MODE("spinning")) {
      spin();
      continue;
    }
    MODE("suspended") ? sigsuspend(&mask) : nanosleep(&(struct timespec){.tv_sec = 600}, NULL);
    ++seen->wakeUps;
  }
}
