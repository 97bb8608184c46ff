// Closes the descriptors of its streams, and not the streams.
//
//   streams COUNT [wait] [loop]
#include <dirent.h>

#include "target.h"

static DIR* directories[10];

// It looks like a std::vector.
static struct { char *start, *cursor, *end; } window;

int main(int argc, char** argv) {
  useStaticOutputBuffer();
  for (long i = strtol(argv[1], NULL, 10); i > 0; --i) {
    int ends[2];
    char line[8];
    REQUIRE(pipe(ends) == 0 && write(ends[1], "ok\n", 3) == 3);
    REQUIRE(fgets(line, sizeof line, fdopen(ends[0], "r")) != NULL);
    close(ends[0]);
    close(ends[1]);
  }
  for (int i = 0; i < 10; ++i) directories[i] = opendir("/");
  window.start = window.cursor = calloc(1, 1000);
  window.end = window.start + 1000;
  escape(directories);
  escape(&window);
  if (hasWord(argc, argv, "loop")) stdin->_chain = fopen("/dev/null", "r");
  if (hasWord(argc, argv, "wait")) announceAndWait();
}
