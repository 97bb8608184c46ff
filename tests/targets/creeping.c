// It takes more and more of something, while its blocks in use stay nearly the same.
//   pool   writes one reserved mapping a little at a time
//   block  does that to one block from malloc
//   holes  leaves free chunks that its later requests are too large for
//   files  maps one page of a file again and again
// It takes a step every 10 ms if "busy" is given, and else 500 for each line on stdin.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "target.h"

enum { kMostSteps = 7000, kStepBytes = 16 << 10, kStepsPerLine = 500, kPage = 4096 };

static char* g_area;
static void* g_kept[kMostSteps];
static int g_file = -1;

static void step(const char* mode, size_t number) {
  if (strcmp(mode, "holes") == 0) {
    const size_t bytes = (8 << 10) + 16 * number;
    g_kept[number] = memset(malloc(bytes), 1, bytes);
    if (number > 0) g_kept[number - 1] = realloc(g_kept[number - 1], 16);
  } else if (strcmp(mode, "files") == 0) {
    g_kept[number] = mmap(NULL, kPage, PROT_READ, MAP_PRIVATE, g_file, 0);
    REQUIRE(g_kept[number] != MAP_FAILED && *(volatile char*)g_kept[number] != 0);
  } else {
    memset(g_area + number * kStepBytes, 1, kStepBytes);
  }
  escape(g_kept);
  escape(g_area);
}

int main(int argc, char** argv) {
  const size_t bytes = (size_t)kMostSteps * kStepBytes;
  const int isBusy = hasWord(argc, argv, "busy");
  useStaticOutputBuffer();
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  g_file = open("/etc/passwd", O_RDONLY);
  g_area = hasWord(argc, argv, "block")
               ? malloc(bytes)
               : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  step(argv[1], 0);
  puts("{}");
  fflush(stdout);
  for (size_t number = 1; number < kMostSteps; ++number) {
    if (isBusy) {
      usleep(10000);
    } else if (number % kStepsPerLine == 1 && !awaitLine()) {
      return 0;
    }
    step(argv[1], number);
    if (!isBusy && number % kStepsPerLine == 0) puts("{}");
  }
  awaitLine();
}
