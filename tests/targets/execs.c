// execs [threaded] [asked]: it starts itself again every few milliseconds, and counts that in a
// file. With "threaded" it is the last of several threads that calls exec. With "asked" it does so
// after each line.
#include <fcntl.h>

#include "target.h"

static char** arguments;
static int waitsForLine;

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

static void* startAgain(void* unused) {
  if (!waitsForLine) usleep(3000);
  if (waitsForLine && !awaitLine()) _exit(0);
  execv(arguments[0], arguments);
  return unused;
}

int main(int argc, char** argv) {
  arguments = argv;
  waitsForLine = hasWord(argc, argv, "asked");
  const int count = open("starts", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (lseek(count, 0, SEEK_END) == 0) REQUIRE(write(STDOUT_FILENO, "{}\n", 3) == 3);
  REQUIRE(write(count, ".", 1) == 1);
  if (!hasWord(argc, argv, "threaded")) startAgain(NULL);
  for (int i = 0; i < (waitsForLine ? 1 : 30); ++i) startThread(idle, NULL);
  pthread_join(startThread(startAgain, NULL), NULL);
}
