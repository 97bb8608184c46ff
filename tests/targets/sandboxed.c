// usage: sandboxed HOW ACTION WORK [ARGUMENT...]
// Forbids itself every system call that the work does not need, does the work, and prints "done".
//   HOW     libseccomp, prctl, syscall, dlsym, threads (TSYNC, with others at work), strict, or
//   only
//           (which forbids only tgkill)
//   ACTION  kill, trap or errno
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

#if defined(__x86_64__)
#include <seccomp.h>
#else
#define SYS_mmap SYS_mmap2
#endif

static const char *how, *work;
static int allowed[32], allowedCount;
static void* volatile kept;
static volatile size_t tooMuch = SIZE_MAX - 9999;
static volatile int started;

static bool is(const char* text, const char* name) { return strcmp(text, name) == 0; }

#define ALLOW(...) allow((int[]){__VA_ARGS__, -1})
static void allow(const int* numbers) {
  while (*numbers >= 0) allowed[allowedCount++] = *numbers++;
}

static void installWithLibseccomp(uint32_t action) {
#if defined(__x86_64__)
  scmp_filter_ctx filter = seccomp_init(action);
  for (int i = 0; i < allowedCount; ++i) {
    // Anonymous memory only, so that the recorder has arguments to evaluate.
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], allowed[i] == SYS_mmap,
                     SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS, MAP_ANONYMOUS));
  }
  REQUIRE(seccomp_load(filter) == 0);
#else
  abort();
#endif
}

static void install(uint32_t action) {
  struct sock_filter code[80] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
  struct sock_fprog program = {1, code};
  const bool isDenyList = is(how, "only");
  if (isDenyList) allowedCount = 0, ALLOW(SYS_tgkill);
  for (int i = 0; i < allowedCount; ++i) {
    code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, allowed[i], 0, 1);
    code[program.len++] =
        (struct sock_filter)BPF_STMT(BPF_RET, isDenyList ? action : SECCOMP_RET_ALLOW);
  }
  code[program.len++] =
      (struct sock_filter)BPF_STMT(BPF_RET, isDenyList ? SECCOMP_RET_ALLOW : action);

  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) == -1 && errno == EFAULT);
  if (is(how, "libseccomp")) return installWithLibseccomp(action);
  if (is(how, "strict")) return REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  if (is(how, "syscall") || is(how, "threads")) {
    const int flags = is(how, "threads") ? SECCOMP_FILTER_FLAG_TSYNC : 0;
    return REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) == 0);
  }
  int (*const call)(int, ...) =
      is(how, "dlsym") ? dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl") : (void*)prctl;
  REQUIRE(call(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

// The heap has this much room already, but the recorder's tables must grow.
NOINLINE static void fill(void) {
  for (int i = 0; i < 100000; ++i) {
    void** const link = malloc(40);
    *link = kept;
    kept = link;
  }
  for (int i = 0; i < 3; ++i) {
    void* const large = malloc(200000);
    escape(large);
    free(large);
  }
}

static void* fillInThread(void* unused) {
  fill();
  return unused;
}

static void churn(void) {
  void* const block = malloc(40);
  escape(block);
  free(block);
}

static void runCoroutine(void (*function)(void)) {
  char* const stack = malloc(1 << 16);
  ucontext_t outer;
  ucontext_t inner;
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 16};
  inner.uc_link = &outer;
  makecontext(&inner, function, 0);
  swapcontext(&outer, &inner);
  free(stack);
}

// On a coroutine's stack the recorder makes system calls all the time.
static void churnForEver(void) {
  churn();
  __atomic_add_fetch(&started, 1, __ATOMIC_SEQ_CST);
  for (;;) churn();
}

static void* churnInThread(void* unused) {
  runCoroutine(churnForEver);
  return unused;
}

// It enters the sandbox on the coroutine's stack, so needs no call to switch.
static uint32_t chosenAction;
static void sandboxedCoroutine(void) {
  install(chosenAction);
  fill();
  syscall(is(how, "strict") ? SYS_exit : SYS_exit_group, write(1, "done\n", 5) != 5);
}

static void runThreads(void) {
  for (int i = 1; i <= 3; ++i) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, i << 20);
    REQUIRE(pthread_create(&thread, &attributes, fillInThread, NULL) == 0);
    pthread_join(thread, NULL);
  }
}

int main(int count, char** arguments) {
  how = arguments[1], work = arguments[3];
  chosenAction = is(arguments[2], "kill")   ? SECCOMP_RET_KILL_PROCESS
                 : is(arguments[2], "trap") ? SECCOMP_RET_TRAP
                                            : SECCOMP_RET_ERRNO | EPERM;
  mallopt(M_MMAP_MAX, 0), mallopt(M_TRIM_THRESHOLD, -1), mallopt(M_TOP_PAD, 32 << 20);
  churn();
  ALLOW(SYS_write, SYS_exit_group);
  if (is(work, "thread")) {
    ALLOW(SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_futex, SYS_exit, SYS_clone3,
          SYS_clone, SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_rseq, SYS_set_robust_list);
  }
  if (is(work, "fork")) ALLOW(SYS_clone, SYS_set_robust_list, SYS_wait4);
  if (is(work, "exec")) ALLOW(SYS_execve);
  if (is(work, "mmap")) ALLOW(SYS_mmap, SYS_read);
  void (*plugin)(size_t) =
      is(work, "plugin") ? dlsym(dlopen(arguments[4], RTLD_NOW), "allocate") : NULL;
  for (int i = 0; is(how, "threads") && i < 3; ++i)
    pthread_create(&(pthread_t){0}, NULL, churnInThread, NULL);
  while (is(how, "threads") && started < 3) usleep(100);

  if (is(work, "coroutine")) runCoroutine(sandboxedCoroutine);
  install(chosenAction);
  if (plugin != NULL) plugin(100);
  if (is(work, "thread")) runThreads();
  if (is(work, "failure")) REQUIRE((kept = malloc(tooMuch)) == NULL);
  if (is(work, "exec")) execv(arguments[4], arguments + 4);
  if (is(work, "fork")) {
    int status = 0;
    if (fork() == 0) fill(), _exit(0);
    REQUIRE(wait(&status) > 0 && status == 0);
  }
  fill();
  syscall(is(how, "strict") ? SYS_exit : SYS_exit_group, write(1, "done\n", 5) != 5);
}
