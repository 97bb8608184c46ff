// Mmapped blocks, on a kernel of any page size, beside data that would pass for such blocks if
// pages had 4 KiB. Prints what glibc says of them, and waits.
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kSmallPage = 4096, kIsMmapped = 2, kBlocks = 5 };

static void* volatile kept[kBlocks];
// Long enough to need a mapping after the file's.
static volatile char zeroedVariables[100 * 1000];

static void writeFalseHeaders(void) {
  uintptr_t* data = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int smallPage = 1; smallPage < 64; smallPage += 16)
    data[smallPage * kSmallPage / sizeof *data + 1] = 2 * kSmallPage | kIsMmapped;
}

int main(void) {
  zeroedVariables[sizeof zeroedVariables - 1] = 1;
  writeFalseHeaders();
  kept[0] = malloc(200 * 1000);
  kept[1] = calloc(1, 3 * 1000 * 1000);
  kept[2] = memalign(kSmallPage, 300 * 1000);
  kept[3] = memalign(1 << 20, 500 * 1000);
  kept[4] = realloc(malloc(400 * 1000), 900 * 1000);

  printf("{\"page\":%ld,\"kept\":[", sysconf(_SC_PAGESIZE));
  for (int i = 0; i < kBlocks; ++i)
    printf("%s[%zu,%zu]", i ? "," : "", (size_t)kept[i], malloc_usable_size(kept[i]));
  const struct mallinfo2 totals = mallinfo2();
  printf("],\"mmapped_blocks\":%zu,\"mmapped_bytes\":%zu}\n", totals.hblks, totals.hblkhd);
  fflush(stdout);
  char byte;
  return (int)read(STDIN_FILENO, &byte, 1);
}
