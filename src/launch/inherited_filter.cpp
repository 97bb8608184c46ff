#include "launch/inherited_filter.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "layout/system_calls.h"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

#define MEMWALK_AS_NUMBER(name, wide, narrow) wide,
constexpr std::array kRecorderCalls = {MEMWALK_SYSTEM_CALLS(MEMWALK_AS_NUMBER)};
#undef MEMWALK_AS_NUMBER

// The first argument is no descriptor, pid or page, so each call fails or does nothing.
[[noreturn]] void tryRecorderCalls(bool wipes) {
  prctl(PR_SET_DUMPABLE, 0);
  for (const int number : kRecorderCalls) {
    if (number != SYS_rt_sigreturn && (wipes || number != SYS_mincore))
      syscall(number, long{INT_MAX}, 0L, 0L, 0L, 0L, 0L);
  }
  _exit(0);
}

}  // namespace

bool inheritedFiltersAllowRecorder(bool wipes) {
  if (ProcFields::statusOf(getpid()).number("Seccomp").value_or(0) == 0) return true;
  // It has no exit signal, which the command would find pending.
  const auto child = static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L));
  if (child == 0) tryRecorderCalls(wipes);
  int status = 0;
  while (child > 0 && waitpid(child, &status, __WALL) < 0 && errno == EINTR) continue;
  return !WIFSIGNALED(status);
}

}  // namespace memwalk
