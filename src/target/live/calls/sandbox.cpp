#include "target/live/calls/sandbox.hpp"

#include <unistd.h>

#include <atomic>

#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

std::atomic<uint64_t> filtersFromUs = 0;

// Before Linux 5.9 there is only the mode.
uint64_t countSeccompFilters(pid_t thread) {
  const ProcFields status = ProcFields::statusOf(thread);
  return status.number("Seccomp_filters").value_or(status.number("Seccomp") > 0U ? 1 : 0);
}

}  // namespace

bool isSandboxed(pid_t thread) {
  static const uint64_t ours = countSeccompFilters(getpid());
  return countSeccompFilters(thread) > ours + filtersFromUs;
}

void expectOurFilterInCommands() { filtersFromUs = 1; }

}  // namespace memwalk
