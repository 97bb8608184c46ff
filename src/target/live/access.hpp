#pragma once

#include <sys/types.h>

#include <string>

#include "base/error.hpp"

namespace memwalk {

// The facts on which the kernel decides whether memwalk may trace a process.
struct AccessFacts {
  pid_t pid = 0;
  pid_t tracer = 0;
  std::string tracerName;
  uid_t owner = 0;
  bool sameCredentials = true;
  bool dumpable = true;
  bool mayTraceAnything = false;  // we have CAP_SYS_PTRACE
  unsigned yamaScope = 0;

  static AccessFacts gather(pid_t pid);
};

// Why we may not attach, and what to do about it.
std::string explainDenial(const AccessFacts& facts);

class ProcessExited : public Error {
 public:
  using Error::Error;
};

// Throws the Error for a /proc file or ptrace request of `pid` that failed with `error`.
[[noreturn]] void failAccess(pid_t pid, int error);
[[noreturn]] void failExited(pid_t pid);

}  // namespace memwalk
