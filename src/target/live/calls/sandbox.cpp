#include "target/live/calls/sandbox.hpp"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <set>

#include "target/live/proc_fs.hpp"
#include "target/live/seccomp_filter.hpp"

namespace memwalk {
namespace {

std::atomic<uint64_t> filtersFromUs = 0;

// Processes, each with its number of filters, that have been seen to allow restart_syscall.
std::set<std::pair<pid_t, uint64_t>> allowingRestart;
std::mutex allowingRestartLock;

// Before Linux 5.9 there is only the mode.
uint64_t countSeccompFilters(pid_t thread) {
  const ProcFields status = ProcFields::statusOf(thread);
  return status.number("Seccomp_filters").value_or(status.number("Seccomp") > 0U ? 1 : 0);
}

bool isSandboxed(pid_t thread) {
  static const uint64_t ours = countSeccompFilters(getpid());
  return countSeccompFilters(thread) > ours + filtersFromUs;
}

}  // namespace

bool mightBeKilledFor(const Thread& thread, int64_t call) {
  if (!isSandboxed(thread.id())) return false;
  const auto filters = readSeccompFilters(thread.id());
  return !filters || !seccompAllows(*filters, thread.arch(), call, thread.syscallArguments(),
                                    thread.programCounter());
}

bool mightBeKilledForRestart(pid_t thread) {
  if (!isSandboxed(thread)) return false;
  const std::scoped_lock lock(allowingRestartLock);
  return !allowingRestart.contains({processOf(thread), countSeccompFilters(thread)});
}

bool mightBeKilledForRestart(const Thread& stopped) {
  if (!isSandboxed(stopped.id())) return false;
  const int64_t restartSyscall = stopped.arch().wordBytes == 8 ? 219 : 0;
  if (mightBeKilledFor(stopped, restartSyscall)) return true;
  const std::scoped_lock lock(allowingRestartLock);
  allowingRestart.emplace(processOf(stopped.id()), countSeccompFilters(stopped.id()));
  return false;
}

void expectOurFilterInCommands() { filtersFromUs = 1; }

}  // namespace memwalk
