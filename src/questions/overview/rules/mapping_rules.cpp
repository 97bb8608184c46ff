#include "questions/overview/rules/mapping_rules.hpp"

#include "analysis/groupings.hpp"
#include "questions/overview/runtime_tools.hpp"
#include "space/ownership.hpp"

namespace memwalk::rules {
namespace {

uint64_t residentOfKind(const OverviewReport& report, std::string_view kind) {
  uint64_t bytes = 0;
  for (const OwnerReport& owner : report.owners)
    bytes += owner.kind == kind ? owner.resident.value_or(0) : 0;
  return bytes;
}

// A recording knows who made each anonymous mapping.
void addWhoMapped(const Evidence& evidence, Finding& finding) {
  const bool hasStacks = evidence.analysis != nullptr && evidence.analysis->stacks() != nullptr;
  const auto mappings =
      hasStacks ? groupBlocks(*evidence.analysis, "stack").mappings : std::nullopt;
  if (!mappings || mappings->empty()) {
    finding.remedies.emplace_back("To see who maps it, start it under `memwalk run`.");
    return;
  }
  finding.text += fmt::format(" The most, {}, was mapped by {}.",
                              formatBytes(mappings->front().bytes), mappings->front().key);
  finding.next = "heap {} --by stack";
}

struct AlikeMappings {
  uint64_t count = 0;
  uint64_t resident = 0;
};

}  // namespace

void unknown(const Evidence& evidence, Findings& findings) {
  const OverviewReport& report = evidence.report;
  const uint64_t bytes =
      minus(residentOfKind(report, "unknown"), report.total.lazyFree.value_or(0));
  // Where an allocator or a runtime is not read, a warning has said whose memory that is.
  if (!matters(bytes, report, 25) || !report.complete || !report.runtimes.empty()) return;
  findings.push_back(
      {"unknown",
       bytes,
       fmt::format("{} is in anonymous mappings that no allocator claims.", formatBytes(bytes)),
       "map {} --regions",
       {"If it keeps growing, an mmap lacks its munmap."},
       bytes});
  addWhoMapped(evidence, findings.back());
}

void runtimeHeap(const Evidence& evidence, Findings& findings) {
  const OverviewReport& report = evidence.report;
  for (const OwnerReport& owner : report.owners) {
    const uint64_t bytes =
        owner.resident.value_or(owner.dumped.value_or(0)) + owner.swapped.value_or(0);
    if (owner.kind != "runtime" || !matters(bytes, report, 25)) continue;
    findings.push_back(
        {"runtime", bytes,
         fmt::format("The {} takes {}, {}% of the process. Its objects are not walked.",
                     owner.owner, formatBytes(bytes),
                     100 * bytes / std::max(bytes, wholeOf(report))),
         "map {} --regions", toolsForHeap(owner.owner, evidence.target.pid)});
  }
}

// The same part of one file, many times over. Shared anonymous memory counts as one file. The
// kernel merges private anonymous mappings, so a leak of those shows as unknown memory.
void repeatedMappings(const Evidence& evidence, Findings& findings) {
  constexpr uint64_t kManyMappings = 1000;
  std::map<std::tuple<std::string_view, uint64_t, uint64_t>, AlikeMappings> groups;
  for (const Region& region : evidence.target.regions) {
    if (!region.isFileBacked() || region.isDevice()) continue;
    AlikeMappings& alike = groups[{region.name, region.fileOffset, region.range.size()}];
    ++alike.count;
    alike.resident += region.use ? region.use->resident : 0;
  }
  const auto most =
      std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.count; });
  if (most == groups.end() || most->second.count < kManyMappings) return;
  const auto [name, offset, size] = most->first;
  const auto [count, resident] = most->second;
  findings.push_back(
      {"mappings",
       count * size,
       fmt::format("{} is mapped {} times, {} each. Every mapping counts against vm.max_map_count.",
                   name.starts_with("/dev/zero") ? "Shared anonymous memory" : name,
                   formatCount(count), formatBytes(size)),
       "map {} --regions",
       {"Call munmap on each when it is done with. Closing a file does not unmap it."},
       evidence.target.knowsUse() ? std::optional(resident) : std::nullopt});
}

void mappedFiles(const Evidence& evidence, Findings& findings) {
  uint64_t clean = 0;
  const OwnerReport* largest = nullptr;
  for (const OwnerReport& owner : evidence.report.owners) {
    if (owner.kind != "file") continue;
    clean += minus(owner.resident.value_or(0), owner.dirty.value_or(0) + owner.locked.value_or(0));
    if (largest == nullptr) largest = &owner;
  }
  const bool areRepeated = std::ranges::count(findings, "mappings", &Finding::finding) != 0;
  if (largest == nullptr || areRepeated || !matters(clean, evidence.report, 50)) return;
  findings.push_back({"mapped-files",
                      clean,
                      fmt::format("{} is page cache of mapped files, the largest {}. It is no "
                                  "leak: the kernel drops it when it needs memory.",
                                  formatBytes(clean), largest->owner),
                      "map {}",
                      {"Nothing needs to change. For a smaller RSS, call madvise(MADV_DONTNEED) on "
                       "what has been read."},
                      clean});
}

void swapped(const Evidence& evidence, Findings& findings) {
  const uint64_t bytes = evidence.report.total.swapped.value_or(0);
  if (!matters(bytes, evidence.report, 10)) return;
  findings.push_back(
      {"swapped",
       bytes,
       fmt::format("{} is swapped out, and slow to touch again.", formatBytes(bytes)),
       "map {} --read-swapped",
       {"If it needs that memory, give it more RAM, or set MemorySwapMax=0 in its unit."}});
}

}  // namespace memwalk::rules
