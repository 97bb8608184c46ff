#include "pool_misuse.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MISUSES_PRINTED = 10, MESSAGE_BYTES = 256 };

int memwalkMisuse(memwalk_pool* pool, int error, const char* call, uint64_t address,
                  const char* problem) {
  uint64_t count = ++pool->record.misuses;
  if (pool->quiet || count > MISUSES_PRINTED) return error;
  int saved = errno;
  char message[MESSAGE_BYTES];
  int length =
      snprintf(message, sizeof message, "memwalk: pool \"%s\": %s at 0x%" PRIx64 ": %s%s\n",
               pool->record.name, call, address, problem,
               count == MISUSES_PRINTED ? " (further misuse is only counted)" : "");
  // A raw system call, because stdio may call malloc, and libc's write is a cancellation point.
  syscall(SYS_write, STDERR_FILENO, message, (size_t)lesser(length, sizeof message - 1));
  errno = saved;
  return error;
}
