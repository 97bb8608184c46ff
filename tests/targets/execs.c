// execs [threaded]: it starts itself again every few milliseconds, and counts that in a file. With
// "threaded" it is the last of several threads that calls exec.
#include <fcntl.h>

#include "target.h"

static char** arguments;

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

static void* startAgain(void* unused) {
  usleep(3000);
  execv(arguments[0], arguments);
  return unused;
}

int main(int argc, char** argv) {
  arguments = argv;
  const int count = open("starts", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (lseek(count, 0, SEEK_END) == 0) REQUIRE(write(STDOUT_FILENO, "{}\n", 3) == 3);
  REQUIRE(write(count, ".", 1) == 1);
  if (!hasWord(argc, argv, "threaded")) startAgain(NULL);
  for (int i = 0; i < 30; ++i) startThread(idle, NULL);
  pthread_join(startThread(startAgain, NULL), NULL);
}
