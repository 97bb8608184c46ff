#include "questions/overview/rules/thread_rules.hpp"

#include "debuginfo/symbolizer.hpp"
#include "space/ownership.hpp"
#include "space/unjoined_threads.hpp"

namespace memwalk::rules {
namespace {

const OwnerReport* findOwner(const OverviewReport& report, std::string_view name) {
  const auto found = std::ranges::find(report.owners, name, &OwnerReport::owner);
  return found == report.owners.end() ? nullptr : &*found;
}

}  // namespace

void stacks(const Evidence& evidence, Findings& findings) {
  constexpr uint64_t kUsualStack = 256 * kKiB;
  const OverviewReport& report = evidence.report;
  const OwnerReport* owner = findOwner(report, kThreadStacks);
  const uint64_t bytes = owner != nullptr ? owner->resident.value_or(0) : 0;
  if (owner == nullptr || !matters(bytes, report, 25) || bytes <= report.threads * kUsualStack)
    return;
  Finding& finding = findings.emplace_back(Finding{
      "stacks",
      bytes,
      fmt::format("The stacks of {} hold {}. A page that a stack once reached stays resident.",
                  counted(report.threads, "thread"), formatBytes(bytes)),
      "map {} --regions",
      {"Move large local arrays to the heap, and bound any deep recursion."},
      bytes - report.threads * kUsualStack});
  if (owner->locked <= bytes / 2) return;
  finding.text = fmt::format(
      "Thread stacks hold {}. Locking makes a whole stack resident, and glibc keeps the stacks of "
      "joined threads for reuse.",
      formatBytes(bytes));
  finding.remedies = {"Give threads smaller stacks, with pthread_attr_setstacksize."};
}

// What runs out is addresses, mappings or the commit limit, long before RAM.
void unjoinedThreads(const Evidence& evidence, Findings& findings) {
  constexpr uint64_t kManyThreads = 32;
  constexpr uint64_t kManyStacks = kManyThreads * 8 * kMiB;  // of the usual size
  const OwnerReport* owner = findOwner(evidence.report, kUnjoinedStacks);
  if (owner == nullptr) return;
  const Analysis* analysis = evidence.analysis;
  const UnjoinedThreads threads =
      analysis != nullptr ? findUnjoinedThreads(analysis->program()) : UnjoinedThreads();
  if (threads.stacks.blocks < kManyThreads && owner->reserved < kManyStacks) return;
  std::string who =
      threads.stacks.blocks == 0 ? "Threads" : counted(threads.stacks.blocks, "thread");
  if (analysis != nullptr && threads.startRoutine) {
    const Frame start = analysis->symbolizer().framesAt(threads.startRoutine).back();
    if (start.function) who += " that ran " + *start.function;
  }
  findings.push_back(
      {"unjoined-threads",
       owner->reserved,
       fmt::format("{} have ended and were never joined. Their stacks hold {} of addresses{}.", who,
                   formatBytes(owner->reserved),
                   owner->resident
                       ? fmt::format(", of which {} is resident", formatBytes(*owner->resident))
                       : ""),
       "map {} --regions",
       {std::string(kJoinThreads)},
       owner->resident});
}

}  // namespace memwalk::rules
