// Depends on what recycled memory holds, in the way that its argument names.
#include "target.h"

struct Job {
  char name[32];
  long failed;
  void* owner;
};

static void* volatile kept;

NOINLINE static void* launder(void* pointer) {
  __asm__ volatile("" : "+r"(pointer) : : "memory");
  return pointer;
}

// Prints what a new block holds of the old one: a byte, a number, and a pointer.
static void readRecycled(size_t bytes) {
  struct Job* job = launder(malloc(bytes));
  void* const owner = kept = malloc(bytes);
  memset(job, 'x', bytes);
  job->failed = 1, job->owner = owner;
  free(launder(job));
  job = launder(malloc(bytes));
  const char* const pointer = job->owner == owner ? "same" : job->owner == NULL ? "null" : "other";
  printf("%d %ld %s\n", job->name[20], job->failed, pointer);
}

// The only pointers to the lost block are stale ones, which fill a live block and its slack.
NOINLINE static void hideLeak(size_t holderBytes, size_t lostBytes, size_t offset, int way) {
  char* const lost = malloc(lostBytes);
  void* const small = way == 'r' ? launder(malloc(8)) : NULL;
  kept = malloc(8);
  char** const holder = launder(malloc(holderBytes));
  void** const guard = malloc(holderBytes);
  for (size_t i = 0; i < malloc_usable_size(holder) / sizeof *holder; ++i)
    holder[i] = lost + offset;
  free(launder(holder));
  const size_t again = holderBytes - (way == 's' ? 16 : 0) - 7;
  static void* volatile live[32];
  static int count;
  live[count++] = way == 'r' ? realloc(small, again) : malloc(again);
  live[count++] = memset(guard, 0, holderBytes);
  live[count++] = kept;
}

// realloc keeps all that was usable, also beyond what was asked for.
static void keepInSlack(void) {
  void** block = launder(malloc(25));
  const size_t last = malloc_usable_size(block) / sizeof *block - 1;
  block[last] = kept = malloc(8);
  block = realloc(launder(block), 5000);
  puts(block[last] == kept ? "kept" : "changed");
}

// An overflow spoils the size of a block in the tcache, which glibc hands out without reading it.
static void damageHeader(size_t header) {
  size_t* const before = launder(malloc(3 * sizeof(size_t)));
  void* const block = launder(malloc(3 * sizeof(size_t)));
  void** const after = launder(malloc(3 * sizeof(size_t)));
  after[0] = after[1] = after[2] = before;
  free(block);
  before[3] = header;
  kept = malloc(3 * sizeof(size_t));
  puts(after[0] == before && after[1] == before && after[2] == before ? "intact" : "changed");
}

int main(int count, char** arguments) {
  if (strcmp(arguments[1], "read") == 0) readRecycled(64), readRecycled(3000), readRecycled(100000);
  if (strcmp(arguments[1], "slack") == 0) keepInSlack();
  if (strcmp(arguments[1], "header") == 0) damageHeader(strtoull(arguments[2], NULL, 0));
  if (strcmp(arguments[1], "hide") == 0) {
    hideLeak(2000, 501, 0, 's');
    hideLeak(72, 502, 0, 'm');
    hideLeak(3000, 503, 0, 'r');
    hideLeak(100000, 504, 0, 'm');
    hideLeak(200, 1000005, 900000, 'm');
    scrub();
  }
}
