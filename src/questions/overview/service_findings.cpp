#include "questions/overview/service_findings.hpp"

#include <fmt/core.h>

#include "base/merged_rows.hpp"
#include "base/units.hpp"
#include "questions/map/kernel_rows.hpp"
#include "questions/overview/findings.hpp"
#include "questions/overview/outlier.hpp"
#include "report/text/process_text.hpp"

namespace memwalk {
namespace {

// One kind of finding, in the processes of one program.
struct FindingOfProcesses {
  Finding largest;
  TargetInfo process;  // that has `largest`
  uint64_t bytes = 0;
  std::optional<uint64_t> saves;
  uint64_t count = 1;
};

void mergeFinding(FindingOfProcesses& sum, const FindingOfProcesses& more) {
  sum.bytes += more.bytes;
  accumulate(sum.saves, more.saves);
  sum.count += more.count;
  if (more.largest.bytes > sum.largest.bytes) {
    sum.largest = more.largest;
    sum.process = more.process;
  }
}

std::string inProcess(const TargetInfo& process, const std::string& text) {
  return fmt::format("In {} (pid {}): {}", process.program, process.pid.value_or(0), text);
}

// Each process reports the pages that it shares with the others. This is the service's own figure
// for the memory that a kind of finding is about, with each page once.
uint64_t mostBytesOf(std::string_view kind, const OverviewReport& report) {
  const auto isOneOf = [&](std::initializer_list<std::string_view> kinds) {
    return std::ranges::count(kinds, kind) != 0;
  };
  if (isOneOf({"mappings", "unjoined-threads", "page-tables"})) return UINT64_MAX;
  if (kind == "files") return bytesOf(report.kernel, KernelReport::What::Files);
  if (kind == "sockets") return bytesOf(report.kernel, KernelReport::What::Sockets);
  if (kind == "pipes") return bytesOf(report.kernel, KernelReport::What::Pipes);
  uint64_t free = 0;
  uint64_t files = 0;
  uint64_t used = 0;  // whether or not it was ever touched
  for (const OwnerReport& owner : report.owners) {
    if (owner.heap) used += owner.heap->used.bytes;
    if (owner.heap && owner.heap->pages) free += owner.heap->pages->residentFree;
    if (owner.kind == "file") files += owner.resident.value_or(0);
  }
  if (isOneOf({"reclaimable", "fragmented", "arena-tops", "huge-pages", "locked"})) return free;
  return kind == "mapped-files" ? files : std::max(used, rules::wholeOf(report));
}

Finding describeSum(const FindingOfProcesses& sum, const OverviewReport& report) {
  Finding finding = sum.largest;
  finding.bytes = std::min(sum.bytes, mostBytesOf(finding.finding, report));
  if (sum.saves) finding.saves = std::min(*sum.saves, finding.bytes);
  finding.processes = sum.count;
  finding.text = inProcess(sum.process, finding.text);
  if (sum.count == 1) return finding;
  finding.text += fmt::format(" The same holds in {}: {} in all{}.",
                              text::countProcesses(sum.count - 1, "more " + sum.process.program),
                              formatBytes(finding.bytes),
                              finding.bytes < sum.bytes / 10 * 9 ? ", as they share it" : "");
  return finding;
}

// What stands out in a small helper, such as a shell, does not explain the service.
bool mattersToService(const Finding& finding, const OverviewReport& report) {
  const uint64_t whole = rules::wholeOf(report);
  return finding.bytes >=
         (finding.finding == "lost" ? std::min(kMiB, whole / 1000) : rules::kLeastBytesThatMatter);
}

// Limits are not summed: most are of one process, and the rest are the same for all.
void addFindingsOfProcesses(std::span<const OverviewReport> overviews, OverviewReport& report) {
  MergedRows<std::tuple<std::string, std::string, size_t>, FindingOfProcesses> sums;
  for (const OverviewReport& overview : overviews) {
    std::map<std::string, size_t> seen;  // a process may have a kind twice, as for two allocators
    for (const Finding& finding : overview.findings) {
      if (finding.finding == "limit") continue;
      sums.add({overview.target.program, finding.finding, seen[finding.finding]++},
               {finding, overview.target, finding.bytes, finding.saves}, mergeFinding);
    }
  }
  for (const FindingOfProcesses& sum : std::move(sums).take()) {
    Finding finding = describeSum(sum, report);
    if (mattersToService(finding, report)) report.findings.push_back(std::move(finding));
  }
}

// No one process has much in page tables, but each has its own for the memory that all share.
void addPageTablesOfAll(OverviewReport& report) {
  constexpr uint64_t kMappedByOneByte = 512;
  const uint64_t bytes = bytesOf(report.kernel, KernelReport::What::PageTables);
  if (!report.processes || !rules::matters(bytes, report, 5)) return;
  uint64_t ofShared = 0;
  for (const ProcessReport& process : *report.processes)
    ofShared += process.sharedBytes.value_or(0) / kMappedByOneByte;
  if (ofShared < bytes / 2) return;
  Finding finding{
      "page-tables",
      bytes,
      fmt::format(
          "The page tables of its {} take {}, as each has its own for the memory that they share.",
          text::countProcesses(report.processes->size(), ""), formatBytes(bytes)),
      fmt::format("memwalk map {}", report.target.service.value_or("")),
      {"Run fewer processes, as behind a connection pool, or put that memory in huge pages: for "
       "PostgreSQL, set huge_pages = on and vm.nr_hugepages."},
      std::min(bytes, ofShared)};
  finding.processes = report.processes->size();
  report.findings.push_back(std::move(finding));
}

void addTightestLimits(std::span<const OverviewReport> overviews, OverviewReport& report) {
  const auto tightestShare = [](const OverviewReport& overview) {
    double share = -1;
    // A machine's RAM is no limit of one process's.
    for (const LimitReport& limit : overview.limits)
      share = limit.limit == "oom-kill" ? share : std::max(share, limit.share());
    return share;
  };
  const OverviewReport& tightest = *std::ranges::max_element(overviews, {}, tightestShare);
  report.limits = tightest.limits;
  for (Finding finding : tightest.findings) {
    if (finding.finding != "limit") continue;
    finding.text = inProcess(tightest.target, finding.text);
    report.findings.push_back(std::move(finding));
  }
}

const HolderReport* largestNamedHolder(const OverviewReport& report) {
  if (!report.holders) return nullptr;
  const auto named = std::ranges::find_if(
      *report.holders, [](const HolderReport& holder) { return holder.path != kOtherHolders; });
  return named == report.holders->end() ? nullptr : &*named;
}

}  // namespace

void addServiceFindings(std::span<const OverviewReport> overviews, OverviewReport& report) {
  if (overviews.empty()) return;
  addFindingsOfProcesses(overviews, report);
  addPageTablesOfAll(report);
  addTightestLimits(overviews, report);
  addOutlier(report);
  std::ranges::stable_sort(report.findings, std::greater(), &Finding::bytes);
}

void addServiceSuggestions(std::span<const OverviewReport> overviews, OverviewReport& report) {
  if (overviews.empty()) return;
  const Target none;
  report.suggestions = findSuggestions({report, none}, report.target.service.value_or(""));
  // Its command needs one process, and any member of the cgroup will do.
  for (Finding& suggestion : report.suggestions) {
    if (suggestion.finding == "page-cache")
      suggestion.next = fmt::format("memwalk why {}", overviews.front().target.pid.value_or(0));
  }
}

void addServiceHeld(std::span<const OverviewReport> overviews, OverviewReport& report) {
  constexpr uint64_t kLeastHeld = 4 * kMiB;
  const HolderReport* largest = largestNamedHolder(report);
  if (largest == nullptr) return;
  Finding& held = report.held.emplace(Finding{"held", largest->bytes});
  held.processes = largest->processes;
  held.text = fmt::format(
      "{} is held by {}, in {}.", formatBytes(held.bytes), largest->path,
      text::countProcesses(largest->processes.value_or(0), largest->program.value_or("")));

  // A block that was never written to takes only addresses.
  const uint64_t swapped = report.total.swapped.value_or(0);
  const uint64_t own = report.total.anonymous.value_or(0) + swapped;
  if (held.bytes > 2 * own)
    held.text += fmt::format(" At most {} of it takes up memory.", formatBytes(own));
  if (std::min(held.bytes, own) < std::max(kLeastHeld, rules::wholeOf(report) / 10)) {
    // It may be the largest only because the heaps that matter could not be read.
    if (!report.complete) report.held.reset();
    return;
  }
  held.next = fmt::format("memwalk watch {} --by holder", report.target.service.value_or(""));

  // A process that has the same holder first can say what is in it, and what to change.
  const auto example = std::ranges::find_if(overviews, [&](const OverviewReport& overview) {
    const HolderReport* first = largestNamedHolder(overview);
    return overview.holderMatters() && first != nullptr && first->path == largest->path &&
           overview.target.program == largest->program;
  });
  if (example == overviews.end()) return;
  const std::string detail = inProcess(example->target, example->held->text);
  if (example->held->bytes < held.bytes / 10 * 9) {
    held.text += " " + detail;
  } else {
    held.text =
        detail + (largest->processes > 1U ? " The other processes that have it add little." : "");
  }
  held.remedies = example->held->remedies;
}

}  // namespace memwalk
