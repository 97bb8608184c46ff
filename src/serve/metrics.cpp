#include "serve/metrics.hpp"

#include <ratio>

#include "base/saturating.hpp"
#include "serve/exposition.hpp"

namespace memwalk {
namespace {

constexpr Metric kProcesses{"memwalk_processes", "Running processes that match the name."};
constexpr Metric kSamples{"memwalk_samples_total", "Samples tried."};
constexpr Metric kFailures{"memwalk_sample_failures_total", "Samples that failed."};
constexpr Metric kSuccess{
    "memwalk_sample_success",
    "1 if the last sample succeeded. If not, the figures are of the last that did."};
constexpr Metric kTimestamp{"memwalk_sample_timestamp_seconds", "When the figures were taken."};
constexpr Metric kComplete{"memwalk_sample_complete", "0 if the figures are partial."};
constexpr Metric kInterval{"memwalk_sample_interval_seconds",
                           "Time between samples, as the pause budget allows."};
constexpr Metric kPause{"memwalk_sample_pause_seconds", "How long the sample paused the process."};
constexpr Metric kPaused{"memwalk_paused_seconds_total",
                         "How long all samples have paused the process."};
constexpr Metric kOwnerBytes{"memwalk_owner_bytes", "Address space by owner. The states overlap."};
constexpr Metric kHeapBytes{"memwalk_heap_bytes", "An allocator's used and free blocks."};
constexpr Metric kHeapResident{"memwalk_heap_resident_bytes",
                               "What an allocator's resident pages hold."};
constexpr Metric kReclaimable{"memwalk_heap_reclaimable_bytes",
                              "Resident free bytes that a trim would give back."};
constexpr Metric kUsed{"memwalk_used_bytes", "All the groups together."};
constexpr Metric kLost{"memwalk_lost_bytes", "Blocks that are definitely or indirectly lost."};
constexpr Metric kGroupBytes{"memwalk_group_bytes", "Bytes of the largest groups."};
constexpr Metric kGroupBlocks{"memwalk_group_blocks", "Blocks of the largest groups."};
constexpr Metric kGroupLost{"memwalk_group_lost_bytes", "Lost bytes of the largest groups."};
constexpr Metric kLimitMax{"memwalk_limit_max", "A limit that is set, in its unit."};
constexpr Metric kHeadroom{"memwalk_limit_headroom", "What is left of a limit, in its unit."};

constexpr std::string_view kTheRest = "(other)";

void addHeap(const OwnerHeap& heap, const Labels& process, Exposition& page) {
  const Labels labels = process.with("allocator", heap.allocator);
  page.add(kHeapBytes, labels.with("state", "used"), heap.used.bytes);
  page.add(kHeapBytes, labels.with("state", "free"), heap.free.bytes);
  if (!heap.pages) return;
  page.add(kHeapResident, labels.with("state", "used"), heap.pages->residentUsed);
  page.add(kHeapResident, labels.with("state", "free"), heap.pages->residentFree);
  page.add(kHeapResident, labels.with("state", "bookkeeping"), heap.pages->residentBookkeeping);
  page.add(kReclaimable, labels, heap.pages->reclaimable);
}

void addOwners(const std::vector<OwnerReport>& owners, size_t top, const Labels& process,
               Exposition& page) {
  for (size_t rank = 0; const OwnerReport& owner : owners) {
    const Labels labels = process.with("owner", rank++ < top ? owner.owner : kTheRest);
    page.add(kOwnerBytes, labels.with("state", "reserved"), owner.reserved);
    page.add(kOwnerBytes, labels.with("state", "committed"), owner.committed);
    page.add(kOwnerBytes, labels.with("state", "resident"), owner.resident);
    page.add(kOwnerBytes, labels.with("state", "swapped"), owner.swapped);
    if (owner.heap) addHeap(*owner.heap, process, page);
  }
}

void addGroups(const WatchReport& report, size_t top, const Labels& process, Exposition& page) {
  std::vector<const GroupTrend*> groups;
  groups.reserve(report.groups.size());
  for (const GroupTrend& group : report.groups) groups.push_back(&group);
  std::ranges::stable_sort(groups, std::greater(),
                           [](const GroupTrend* group) { return group->bytes; });
  for (size_t rank = 0; const GroupTrend* group : groups) {
    const std::string key =
        rank++ < top ? group->key + (group->guessed ? "?" : "") : std::string(kTheRest);
    const Labels labels = process.with(report.by, key);
    page.add(kGroupBytes, labels, group->bytes);
    page.add(kGroupBlocks, labels, group->blocks);
    if (group->lost) page.add(kGroupLost, labels, group->lost->bytes);
  }
}

void addLimits(const std::vector<LimitReport>& limits, const Labels& process, Exposition& page) {
  for (const LimitReport& limit : limits) {
    if (!limit.max) continue;
    const Labels labels = process.with("limit", limit.limit).with("unit", enumName(limit.unit));
    page.add(kLimitMax, labels, *limit.max);
    page.add(kHeadroom, labels, minus(*limit.max, limit.used));
  }
}

void addSample(const ServedSample& sample, size_t top, const Labels& process, Exposition& page) {
  const WatchReport& report = sample.report;
  page.add(kTimestamp, process, report.time);
  page.add(kComplete, process, report.complete);
  page.add(kInterval, process, report.interval);
  if (report.pauseNanoseconds)
    page.add(kPause, process, static_cast<double>(*report.pauseNanoseconds) / std::nano::den);
  if (report.total) page.add(kUsed, process, report.total->bytes);
  if (report.total && report.total->lost) page.add(kLost, process, report.total->lost->bytes);
  addOwners(sample.owners, top, process, page);
  addGroups(report, top, process, page);
  addLimits(sample.limits, process, page);
}

}  // namespace

std::string metricsOf(const MonitorState& monitor, size_t top) {
  Exposition page;
  for (const auto& [name, count] : monitor.matches)
    page.add(kProcesses, Labels().with("name", name), count);
  for (const auto& [pid, process] : monitor.processes) {
    if (process.attempts == 0) continue;
    const Labels labels = Labels().with("name", process.name).with("pid", std::to_string(pid));
    page.add(kSamples, labels, process.attempts);
    page.add(kFailures, labels, process.failures);
    page.add(kSuccess, labels, !process.failure);
    page.add(kPaused, labels, process.pausedSeconds);
    if (process.sample) addSample(*process.sample, top, labels, page);
  }
  return page.text();
}

}  // namespace memwalk
