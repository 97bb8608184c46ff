// Uses the part of LeakSanitizer's interface that its argument names. It links with or without it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier,clang-analyzer-unix.Malloc)
#define WEAK __attribute__((weak))
WEAK void __lsan_ignore_object(const void* address);
WEAK void __lsan_disable(void);
WEAK void __lsan_enable(void);
WEAK void __lsan_register_root_region(const void* start, size_t bytes);
WEAK void __lsan_unregister_root_region(const void* start, size_t bytes);
WEAK void __lsan_do_leak_check(void);
WEAK int __lsan_do_recoverable_leak_check(void);

static int isOff;
static void* volatile kept;

int __lsan_is_turned_off(void) { return isOff; }
const char* __lsan_default_suppressions(void) { return "leak:loseKnown\n"; }
const char* __lsan_default_options(void) { return "exitcode=19"; }

static void lose(size_t bytes) {
  kept = malloc(bytes);
  kept = NULL;
}

static void loseKnown(void) { lose(30); }

static void ignore(void) {
  void** const parent = malloc(40);
  *parent = malloc(11);
  __lsan_ignore_object(parent + 2);
}

// The mark must not pass to the next block at that address.
static void ignoreAndFree(void) {
  char* const block = malloc(50);
  __lsan_ignore_object(block + 9);
  free(block);
  lose(50);
}

static void disable(void) {
  __lsan_disable();
  __lsan_disable();
  __lsan_enable();
  lose(20);
  __lsan_enable();
  lose(21);
}

static void holdInRegion(int staysRoot) {
  void** const holder = calloc(4, sizeof *holder);
  holder[1] = malloc(60);
  __lsan_register_root_region(holder + 1, sizeof *holder);
  if (!staysRoot) __lsan_unregister_root_region(holder + 1, sizeof *holder);
}

static void wipeStack(void) {
  volatile char frames[8192];
  for (size_t i = 0; i < sizeof frames; ++i) frames[i] = 0;
}

static void checkTwice(void) {
  printf("%d", __lsan_do_recoverable_leak_check());
  lose(70);
  wipeStack();
  printf("%d\n", __lsan_do_recoverable_leak_check());
}

int main(int argc, char** argv) {
  const char* const part = argc > 1 ? argv[1] : "";
  setbuf(stdout, NULL);
  if (strcmp(part, "present") == 0) printf("%d\n", __lsan_ignore_object != NULL);
  if (strcmp(part, "known") == 0) loseKnown();
  if (strcmp(part, "ignore") == 0) ignore();
  if (strcmp(part, "reuse") == 0) ignoreAndFree();
  if (strcmp(part, "disable") == 0) disable();
  if (strcmp(part, "unregistered") == 0) holdInRegion(0);
  if (strcmp(part, "region") == 0) holdInRegion(1);
  if (strcmp(part, "recoverable") == 0) checkTwice();
  if (strcmp(part, "early") == 0) __lsan_do_leak_check();
  isOff = strcmp(part, "off") == 0;
  if (isOff || strstr("early fatal plain", part) != NULL) lose(80);
  wipeStack();
  if (strcmp(part, "fatal") == 0) __lsan_do_leak_check();
  puts("end");
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier,clang-analyzer-unix.Malloc)
