// Leaks nothing. Once it has read a line, its second thread frees a block twice, or with a number
// raises that signal.
#include <signal.h>
#include <sys/syscall.h>

#include "target.h"

NOINLINE static void freeTwice(void) {
  char* volatile block = malloc(24);
  free(block);
  free(block);
  escape(NULL);
}

static void* die(void* number) {
  fprintf(stdout, "{\"thread\": %ld}\n", syscall(SYS_gettid));
  awaitLine();
  if (number != NULL) raise((int)strtol(number, NULL, 10));
  freeTwice();
  return NULL;
}

int main(int argc, char** argv) { pthread_join(startThread(die, argv[argc > 1 ? 1 : argc]), NULL); }
