// event_loop MILLISECONDS LOST [threaded]: it waits in epoll_wait for ever, with that timeout, and
// only a register points to its state. It has also lost LOST blocks of the state's size.
#define _GNU_SOURCE
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "target.h"

enum { kStateBytes = 200 };

static long milliseconds;

NOINLINE static uintptr_t allocateHidden(void) {
  void* block = calloc(1, kStateBytes);
  escape(block);
  return hidden((uintptr_t)block);
}

static void* loop(void* unused) {
  static struct epoll_event event;
  const long poller = epoll_create1(0);
  // These go to the thread's cache, which is found by its thread pointer.
  void* cached[5];
  for (int i = 0; i < 5; ++i) escape(cached[i] = malloc(40));
  for (int i = 0; i < 5; ++i) free(cached[i]);
  explicit_bzero(cached, sizeof cached);
  const uintptr_t state = allocateHidden();
  printf("{\"state\":%zu}\n", (size_t)state);
  fflush(stdout);
  scrub();
#ifdef __x86_64__
  register long timeout __asm__("r10") = milliseconds;
  __asm__ volatile("not %%rbx\n1: mov %0, %%eax\nsyscall\njmp 1b"
                   :
                   : "i"(SYS_epoll_wait), "b"(state), "D"(poller), "S"(&event), "d"(1), "r"(timeout)
                   : "rax", "rcx", "r11", "memory");
#else
  __asm__ volatile("not %%edi\n1: mov %0, %%eax\nint $0x80\njmp 1b"
                   :
                   : "i"(SYS_epoll_wait), "D"(state), "b"(poller), "c"(&event), "d"(1),
                     "S"(milliseconds)
                   : "eax", "memory");
#endif
  return unused;
}

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  milliseconds = strtol(argv[1], NULL, 10);
  for (long lost = strtol(argv[2], NULL, 10); lost > 0; --lost) allocateHidden();
  scrub();
  if (!hasWord(argc, argv, "threaded")) loop(NULL);
  pthread_join(startThread(loop, NULL), NULL);
}
