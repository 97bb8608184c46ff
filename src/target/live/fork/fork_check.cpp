#include "target/live/fork/fork_check.hpp"

#include <sys/utsname.h>

#include <cstring>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/saturating.hpp"
#include "base/units.hpp"
#include "target/live/memory_budget.hpp"
#include "target/live/outline.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

// Before 5.1, ptrace shows a thread in ppoll or sigsuspend with that call's signal mask.
bool hidesSignalMasks() {
  utsname system{};
  return uname(&system) != 0 || strverscmp(system.release, "5.1") < 0;
}

uint64_t commitHeadroom() {
  if (trimmed(readFile("/proc/sys/vm/overcommit_memory").value_or("")) != "2") return UINT64_MAX;
  const ProcFields machine = ProcFields::read("/proc/meminfo");
  const uint64_t limit = machine.number("CommitLimit").value_or(0);
  return minus(limit, machine.number("Committed_AS").value_or(0));
}

}  // namespace

ForkFacts ForkFacts::ofThread(pid_t thread) {
  const ProcFields status = ProcFields::statusOf(thread);
  return {
      .shadowStack = status.text("x86_Thread_features").find("shstk") != std::string_view::npos,
      .startsPidNamespace =
          readLink(procPath(thread, "ns/pid")) != readLink(procPath(thread, "ns/pid_for_children")),
      .pinsMemory = status.number("VmPin") > 0U,
      .privateBytes = status.number("RssAnon").value_or(0) + status.number("VmPTE").value_or(0)};
}

ForkFacts ForkFacts::gather(pid_t task, const Target& target, const EventDescriptors& descriptors) {
  ForkFacts facts = ofThread(task);
  facts.pinsMemory = facts.pinsMemory || hasRingBuffers(task, descriptors);
  facts.oldKernel = hidesSignalMasks();
  facts.headroom = memoryHeadroom(task);
  facts.commitHeadroom = memwalk::commitHeadroom();
  for (const Region& region : target.regions) {
    const RegionUse use = region.use.value_or(RegionUse());
    facts.userFaults |= use.userFaults;
    if (use.accounted) facts.committed += region.range.size();
  }
  return facts;
}

std::optional<std::string> whyNotFork(const ForkFacts& facts) {
  // A fork copies pinned pages during the pause. Before Linux 5.9, it can instead leave the process
  // with other pages than those that the device uses.
  if (facts.pinsMemory) return "some of its memory is pinned, for a device or for io_uring";
  if (facts.shadowStack) return "it has a shadow stack, which forbids the injected return";
  if (facts.userFaults)
    return "it uses userfaultfd, so a clone might wait for one of its stopped threads";
  if (facts.startsPidNamespace) return "its next child is to start a new pid namespace";
  if (facts.oldKernel) return "a kernel before Linux 5.1 does not let its signal mask be restored";
  if (facts.privateBytes > facts.headroom) {
    return fmt::format(
        "it may need another {} while its clone exists, and its cgroup or the machine has only {} "
        "of headroom",
        formatBytes(facts.privateBytes), formatBytes(facts.headroom));
  }
  // The process itself must still be able to allocate meanwhile.
  if (facts.committed > facts.commitHeadroom / 2) {
    return fmt::format(
        "its clone would commit {}, and strict overcommit leaves only {} of headroom",
        formatBytes(facts.committed), formatBytes(facts.commitHeadroom));
  }
  return std::nullopt;
}

void requireHarmlessFork(const Target& target, const EventDescriptors& descriptors) {
  if (const auto reason =
          whyNotFork(ForkFacts::gather(requireLivingThread(target.pid), target, descriptors)))
    refuseFork(target.pid, *reason);
}

void refuseFork(pid_t pid, const std::string& reason) {
  throw Error("--fork cannot be used on pid {}: {}. Leave --fork out, for a longer pause.", pid,
              reason);
}

}  // namespace memwalk
