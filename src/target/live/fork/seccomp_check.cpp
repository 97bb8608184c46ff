#include "target/live/fork/seccomp_check.hpp"

#include "target/live/calls/sleeper.hpp"
#include "target/live/fork/fork_check.hpp"
#include "target/live/fork/single_stop.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/seccomp_filter.hpp"
#include "target/live/stopped_process.hpp"
#include "target/live/tracee_memory.hpp"

namespace memwalk {
namespace {

uint64_t seccompModeOf(pid_t thread) {
  return ProcFields::statusOf(thread).number("Seccomp").value_or(SECCOMP_MODE_DISABLED);
}

constexpr std::string_view kUnreadableFilter =
    "it runs under a seccomp filter, which might kill it for the injected calls. To read the "
    "filter, memwalk needs CAP_SYS_ADMIN and must have no filter itself, as on the host of a "
    "container";

// A stop harms a thread in poll or nanosleep only if its filters forbid restart_syscall. Few do,
// and they can be read only by stopping it.
bool mayBeStoppedToReadFilters(pid_t thread, const Arch& arch) {
  const std::optional<Sleeper> sleeper = Sleeper::find(thread, arch);
  if (!sleeper) return true;
  const auto call = BlockingCall::of(sleeper->thread, TraceeMemory(sleeper->thread));
  return call && call->signature.form == BlockingCall::Form::Sleep;
}

}  // namespace

std::optional<std::string> whySeccompForbids(const Thread& thread, const Gadgets& gadgets,
                                             std::span<const InjectedCall> calls) {
  const uint64_t mode = seccompModeOf(thread.id());
  if (mode == SECCOMP_MODE_DISABLED) return std::nullopt;
  if (mode == SECCOMP_MODE_STRICT) return "it runs in seccomp's strict mode";
  const auto filters = readSeccompFilters(thread.id());
  if (!filters) return std::string(kUnreadableFilter);
  const Arch& arch = thread.arch();
  for (const InjectedCall& call : calls) {
    const InjectedCall sigreturn{"rt_sigreturn", arch.syscalls.sigreturn, call.arguments};
    for (const auto& [each, after] :
         {std::pair(call, gadgets.call + arch.injection.callInstruction.size()),
          std::pair(sigreturn, gadgets.sigreturn + arch.injection.sigreturnCode.size())}) {
      if (!seccompAllows(*filters, arch, each.number, each.arguments, after))
        return fmt::format("its seccomp filter does not allow the {} that would be injected",
                           each.name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> whySeccompForbidsFork(const Thread& thread, const Gadgets& gadgets) {
  const Arch& arch = thread.arch();
  return whySeccompForbids(
      thread, gadgets,
      std::array{InjectedCall::clone(arch, thread.stackPointer()), InjectedCall::closeAll(),
                 InjectedCall::reap(arch, thread.id()), InjectedCall::exit(arch)});
}

void requireSeccompAllowsFork(const Target& outline, const Gadgets& gadgets,
                              std::chrono::nanoseconds& paused) {
  std::optional<std::string> reason;
  // Threads may have different filters, but seldom do.
  constexpr int kMostAsked = 4;
  int asked = 0;
  for (const pid_t id : numberedEntries(procPath(outline.pid, "task"))) {
    if (seccompModeOf(id) == SECCOMP_MODE_DISABLED) return;
    if (!mayReadSeccompFilters()) refuseFork(outline.pid, std::string(kUnreadableFilter));
    if (isDead(taskState(id)) || !mayBeStoppedToReadFilters(id, *outline.arch)) continue;
    const std::vector<Sleeper> sleepers = findSleepers(outline.pid, *outline.arch);
    withOneThreadStopped(outline.pid, id, sleepers, paused, [&](StoppedProcess& process) {
      for (const Thread& thread : process.threads())
        reason = whySeccompForbidsFork(thread, gadgets);
    });
    if (!reason || ++asked == kMostAsked) break;
  }
  if (reason) refuseFork(outline.pid, *reason);
}

}  // namespace memwalk
