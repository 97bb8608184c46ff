#include "inspect/findings.hpp"

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/units.hpp"
#include "report/owners.hpp"

namespace memwalk {
namespace {

// A rule adds its findings, each with the verb and options of its next command.
using FindingRule = void (*)(const OverviewReport&, std::vector<Finding>&);

constexpr uint64_t kLeastBytesThatMatter = 16 * kMiB;

uint64_t wholeOf(const OverviewReport& report) {
  return report.total.resident.value_or(report.total.dumped.value_or(0)) +
         report.total.swapped.value_or(0);
}

// Every process has some slack. It matters once it is large both in itself and for this process.
bool matters(uint64_t bytes, const OverviewReport& report, uint64_t leastPercent) {
  return bytes >= kLeastBytesThatMatter && bytes >= wholeOf(report) / 100 * leastPercent;
}

uint64_t residentOfKind(const OverviewReport& report, std::string_view kind) {
  uint64_t bytes = 0;
  for (const OwnerReport& owner : report.owners)
    bytes += owner.kind == kind ? owner.resident.value_or(0) : 0;
  return bytes;
}

// A few bytes do not explain the size of a large process.
bool isLittleLost(const OverviewReport& report, uint64_t bytes) {
  const uint64_t whole = wholeOf(report);
  return whole >= kLeastBytesThatMatter && bytes < std::min(whole / 1000, kMiB);
}

std::string describeLost(const OverviewReport& report, Tally lost) {
  return fmt::format("{} in {} {} lost", formatBytes(lost.bytes), counted(lost.blocks, "block"),
                     report.complete ? "is" : "may be");
}

void lostRule(const OverviewReport& report, std::vector<Finding>& findings) {
  if (!report.lost || report.lost->blocks == 0 || isLittleLost(report, report.lost->bytes)) return;
  // A runtime that is only scanned hides a few pointers, and loses a few blocks as it starts.
  if (!report.runtimes.empty() && report.lost->bytes < report.total.resident.value_or(0) / 1000)
    return;
  findings.push_back(
      {"lost", report.lost->bytes, describeLost(report, *report.lost) + ".", "leaks {}"});
}

void littleLostRule(const OverviewReport& report, std::vector<Finding>& findings) {
  if (!report.lost || report.lost->blocks == 0 || !isLittleLost(report, report.lost->bytes) ||
      !report.runtimes.empty())
    return;
  findings.push_back(
      {"lost", report.lost->bytes,
       describeLost(report, *report.lost) + ", which is too little to explain its size.",
       "leaks {}"});
}

void lockedRule(const OverviewReport& report, std::vector<Finding>& findings) {
  for (const auto& [allocator, pages] : pagesByAllocator(report.owners)) {
    if (!matters(pages.lockedFree, report, 10)) continue;
    findings.push_back(
        {"locked", pages.lockedFree,
         fmt::format("{} is free in the {} heap but locked in RAM, so {} cannot return it. Call "
                     "munlockall first, or lock only what needs it.",
                     formatBytes(pages.lockedFree), allocator, pages.trimCall.value_or("a trim")),
         "heap {} --free"});
  }
}

void reclaimableRule(const OverviewReport& report, std::vector<Finding>& findings) {
  for (const auto& [allocator, pages] : pagesByAllocator(report.owners)) {
    if (!matters(pages.reclaimable.value_or(0), report, 10)) continue;
    findings.push_back(
        {"reclaimable", *pages.reclaimable,
         fmt::format("{} is free inside {} but still resident. {} would return {}.",
                     formatBytes(pages.residentFree), allocator == "glibc" ? "malloc" : allocator,
                     pages.trimCall.value_or("A trim"),
                     *pages.reclaimable >= pages.residentFree / 100 * 98
                         ? "it"
                         : formatBytes(*pages.reclaimable)),
         "heap {} --free"});
  }
}

void fragmentedRule(const OverviewReport& report, std::vector<Finding>& findings) {
  for (const auto& [allocator, pages] : pagesByAllocator(report.owners)) {
    const uint64_t stuck =
        pages.residentFree -
        std::min(pages.residentFree, pages.reclaimable.value_or(0) + pages.lockedFree);
    if (!matters(stuck, report, 25)) continue;
    std::string text = fmt::format(
        "{} is free in the {} heap but still resident{}.", formatBytes(stuck), allocator,
        pages.trimCall ? fmt::format(", and {} would not return it", *pages.trimCall) : "");
    if (pages.pinned >= stuck / 10) {
      text +=
          fmt::format(" {} ({}) pin {} of it.", counted(pages.pinnedBy.blocks, "small live block"),
                      formatBytes(pages.pinnedBy.bytes), formatBytes(pages.pinned));
    }
    findings.push_back({"fragmented", stuck, text, "heap {} --free"});
  }
}

void swappedRule(const OverviewReport& report, std::vector<Finding>& findings) {
  const uint64_t bytes = report.total.swapped.value_or(0);
  if (!matters(bytes, report, 10)) return;
  findings.push_back(
      {"swapped", bytes,
       fmt::format("{} is swapped out, and slow to touch again.", formatBytes(bytes)),
       "map {} --read-swapped"});
}

void stacksRule(const OverviewReport& report, std::vector<Finding>& findings) {
  constexpr uint64_t kUsualStack = 256 * kKiB;
  const uint64_t bytes = residentOfKind(report, "stack");
  if (!matters(bytes, report, 25) || bytes <= report.threads * kUsualStack) return;
  const bool areLocked = std::ranges::any_of(report.owners, [&](const OwnerReport& owner) {
    return owner.kind == "stack" && owner.locked.value_or(0) > bytes / 2;
  });
  if (areLocked) {
    return findings.push_back(
        {"stacks", bytes,
         fmt::format("Thread stacks hold {}. Locking makes a whole stack resident, and glibc keeps "
                     "the stacks of joined threads for reuse. Give threads smaller stacks.",
                     formatBytes(bytes)),
         "map {} --regions"});
  }
  findings.push_back(
      {"stacks", bytes,
       fmt::format("The stacks of {} hold {}. A page that a stack once reached stays resident.",
                   counted(report.threads, "thread"), formatBytes(bytes)),
       "map {} --regions"});
}

void unknownRule(const OverviewReport& report, std::vector<Finding>& findings) {
  const uint64_t bytes = residentOfKind(report, "unknown");
  // Where an allocator or a runtime is not read, a warning has said whose memory that is.
  if (!matters(bytes, report, 25) || !report.complete || !report.runtimes.empty()) return;
  findings.push_back(
      {"unknown", bytes,
       fmt::format("{} is in anonymous mappings that no allocator claims.", formatBytes(bytes)),
       "map {} --regions"});
}

// Finding out costs several times the whole screen, so it is only suggested.
void inUseRule(const OverviewReport& report, std::vector<Finding>& findings) {
  uint64_t bytes = 0;
  for (const auto& [allocator, pages] : pagesByAllocator(report.owners))
    bytes += pages.residentUsed;
  for (const OwnerReport& owner : report.owners)
    bytes += owner.heap && !owner.heap->pages ? owner.heap->used.bytes : 0;
  bytes -= std::min(bytes, report.lost.value_or(Tally()).bytes);
  if (!matters(bytes, report, 50)) return;
  findings.push_back(
      {"in-use", bytes,
       fmt::format("{} of heap is in use. To see what keeps it alive:", formatBytes(bytes)),
       "heap {} --by retainer"});
}

void limitRule(const OverviewReport& report, std::vector<Finding>& findings) {
  for (const LimitReport& limit : report.limits) {
    // A machine's RAM is there to be used, and is no limit of this process's.
    if (limit.share() <= 0.8 || limit.limit == "oom-kill") continue;
    const bool inBytes = limit.unit == "bytes";
    const auto amount = inBytes ? formatBytes : formatCount;
    findings.push_back({"limit", inBytes ? limit.used : 0,
                        fmt::format("It is at {:.0f}% of its {} limit: {} of {}{}.",
                                    100 * limit.share(), limit.limit, amount(limit.used),
                                    amount(*limit.max), inBytes ? "" : " " + limit.unit),
                        "why {}"});
  }
}

constexpr std::array<FindingRule, 8> kFindingRules = {
    limitRule,      lostRule,    reclaimableRule, lockedRule,
    fragmentedRule, swappedRule, stacksRule,      unknownRule,
};

std::vector<Finding> applyRules(std::span<const FindingRule> rules, const OverviewReport& report,
                                const std::string& target) {
  std::vector<Finding> findings;
  for (const FindingRule rule : rules) rule(report, findings);
  for (Finding& finding : findings) {
    const bool isCommand = target.starts_with("-- ");  // which has to come last
    finding.next.replace(finding.next.find(" {}"), 3, isCommand ? "" : " " + target);
    finding.next = "memwalk " + finding.next + (isCommand ? " " + target : "");
  }
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& a, const Finding& b) { return a.bytes > b.bytes; });
  return findings;
}

}  // namespace

std::vector<Finding> findFindings(const OverviewReport& report, const std::string& target) {
  return applyRules(kFindingRules, report, target);
}

std::vector<Finding> findSuggestions(const OverviewReport& report, const std::string& target) {
  return applyRules(std::array{inUseRule, littleLostRule}, report, target);
}

}  // namespace memwalk
