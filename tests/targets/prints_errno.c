// Prints errno as main finds it, and after a call that the recorder wraps.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  const int atStart = errno;
  errno = 0;
  const char* const value = getenv("G_SLICE");
  printf("%d %d\n", atStart, errno);
  return value == (char*)1;
}
