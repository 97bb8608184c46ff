#include "target/live/calls/sandbox.hpp"

#include <unistd.h>

#include <atomic>

#include "target/live/proc_fs.hpp"
#include "target/live/seccomp_filter.hpp"

namespace memwalk {
namespace {

std::atomic<uint64_t> filtersFromUs = 0;
std::atomic<bool> restartWasForbidden = false;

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
  return (restartWasForbidden || !mayReadSeccompFilters()) && isSandboxed(thread);
}

bool mightBeKilledForRestart(const Thread& stopped) {
  const int64_t restartSyscall = stopped.arch().wordBytes == 8 ? 219 : 0;
  const bool mightBe = mightBeKilledFor(stopped, restartSyscall);
  if (mightBe) restartWasForbidden = true;
  return mightBe;
}

void expectOurFilterInCommands() { filtersFromUs = 1; }

}  // namespace memwalk
