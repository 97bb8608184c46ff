#include "questions/overview/outlier.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace memwalk {
namespace {

struct Outlier {
  const ProcessReport* process;
  const ProcessReport* typical;  // the median of its siblings
  size_t siblings;
};

// Private pages of shared memory do not count: a database's writer is often the only one to have
// touched a part of the common cache.
uint64_t ownBytesOf(const ProcessReport& process) {
  return process.privateAnonymous.value_or(0) + process.swapped.value_or(0);
}

uint64_t excessOf(const Outlier& outlier) {
  return ownBytesOf(*outlier.process) - ownBytesOf(*outlier.typical);
}

std::optional<Outlier> findOutlier(const std::vector<ProcessReport>& processes) {
  constexpr uint64_t kLeastExcess = 16 * kMiB;
  std::map<std::pair<uint64_t, std::string_view>, std::vector<const ProcessReport*>> families;
  for (const ProcessReport& process : processes) {
    if (process.privateAnonymous) families[{process.parent, process.program}].push_back(&process);
  }
  std::optional<Outlier> worst;
  for (auto& [parent, family] : families) {
    if (family.size() < 2) continue;
    std::ranges::stable_sort(family, {}, [](const auto* process) { return ownBytesOf(*process); });
    const Outlier largest{family.back(), family[(family.size() - 1) / 2], family.size() - 1};
    // If the next is nearly as large, there are two kinds of sibling, and not one odd one.
    const uint64_t next = ownBytesOf(*family[family.size() - 2]);
    if (excessOf(largest) < std::max(kLeastExcess, ownBytesOf(*largest.typical)) ||
        ownBytesOf(*largest.process) < next + next / 2)
      continue;
    if (!worst || excessOf(largest) > excessOf(*worst)) worst = largest;
  }
  return worst;
}

}  // namespace

void addOutlier(OverviewReport& report) {
  const std::optional<Outlier> outlier =
      report.processes ? findOutlier(*report.processes) : std::nullopt;
  if (!outlier) return;
  const ProcessReport& process = *outlier->process;
  report.outlier = process.pid;
  Finding finding{
      "outlier", excessOf(*outlier),
      fmt::format("Pid {} stands out. It has {} of its own, against {} for {}.", process.pid,
                  formatBytes(ownBytesOf(process)), formatBytes(ownBytesOf(*outlier->typical)),
                  outlier->siblings == 1
                      ? "its sibling"
                      : fmt::format("a typical one of its {} siblings", outlier->siblings)),
      fmt::format("memwalk diff {} {}", outlier->typical->pid, process.pid)};
  finding.text += " A diff with that one shows what it holds.";
  finding.remedies = {"Restart it, or have the server replace each worker after so many requests."};
  finding.saves = finding.bytes;
  finding.processes = 1;
  report.findings.push_back(std::move(finding));
}

}  // namespace memwalk
