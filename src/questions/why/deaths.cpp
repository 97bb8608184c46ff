#include "questions/why/deaths.hpp"

#include <algorithm>

#include "analysis/limit_list.hpp"
#include "base/units.hpp"
#include "questions/why/explanation.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk {

bool mayBeStackOverflow(const siginfo_t& signal, const Thread& thread) {
  const Address fault{reinterpret_cast<uintptr_t>(signal.si_addr)};
  return signal.si_signo == SIGSEGV && signal.si_code > 0 &&
         Range{thread.stackPointer() - 128 * kKiB, thread.stackPointer() + 64 * kMiB}.contains(
             fault);
}

std::optional<Diagnosis> diagnoseStackOverflow(Address fault, const FailureContext& context) {
  const Target& target = context.outline();
  const Address page = fault.alignedDown(target.pageBytes);
  const Region* first = target.regionAt(target.initialStack);
  if (first != nullptr && context.thread().id() == target.pid && page < first->range.start &&
      overlapping(target.regions, {page, first->range.start}).empty()) {
    const uint64_t growth = first->range.start - page;
    return diagnose({.addressSpace = growth, .stack = growth, .commit = growth}, context.limits());
  }
  const Range own = ownStackOf(context.thread(), target, context.memory());
  const Region* guard = target.regionAt(fault);
  if (!own.contains(fault) || guard == nullptr || guard->writable) return std::nullopt;
  // glibc sizes a thread's stack by the limit, unless the program says otherwise.
  const uint64_t size = own.end - guard->range.end;
  return size == context.limits().stack.max
             ? Diagnosis{Cause::RlimitStack, Gauge{size, size}, guard->range.end - page}
             : Diagnosis();
}

FailureReport describeOomKill(const OomKill& kill, const Limits& machine,
                              std::optional<uint64_t> peakResident) {
  FailureReport report{.call = "oom-kill", .cause = std::string(nameOf(Cause::OomKill))};
  if (kill.group) {
    const CgroupMemory& group = kill.group->memory;
    const Gauge gauge{group.limit, kill.group->peak};
    report.limit = describeLimit(Cause::Cgroup, gauge);
    report.reason = fmt::format(
        "It got SIGKILL as the OOM killer struck its cgroup {}, which had reached {} of its limit "
        "of {}.",
        group.group, formatBytes(gauge.used), formatBytes(gauge.max));
    report.remedies = suggestRemedies({Cause::Cgroup, gauge, gauge.max / 2});
    if (group.tmpfs > group.limit / 10) {
      report.notes.push_back(fmt::format(
          "{} of that was tmpfs and shared memory. Files in a tmpfs count until they are deleted, "
          "even if their writer is gone.",
          formatBytes(group.tmpfs)));
    }
  } else {
    // The memory of the killed process has been freed by now.
    const uint64_t used = std::min(machine.ram.max, machine.ram.used + peakResident.value_or(0));
    report.limit = describeLimit(Cause::OomKill, {machine.ram.max, used});
    report.reason = fmt::format(
        "It got SIGKILL as the OOM killer struck the machine, whose {} of RAM and swap had run "
        "out.",
        formatBytes(machine.ram.max));
    report.remedies = {"sysctl -w vm.overcommit_memory=2    # to have the allocation fail instead"};
  }
  if (peakResident) {
    report.notes.push_back(fmt::format(
        "The process itself had reached {} resident{}.", formatBytes(*peakResident),
        kill.group ? ", counting shared files that other groups may be charged for" : ""));
  }
  report.notes.emplace_back(
      "No call failed: memory is charged when a page is first touched, long after it was granted.");
  return report;
}

}  // namespace memwalk
