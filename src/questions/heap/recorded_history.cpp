#include "questions/heap/recorded_history.hpp"

#include <cmath>

#include "analysis/stack_groups.hpp"
#include "base/footprint.hpp"
#include "recording/recorded_stacks.hpp"

namespace memwalk {
namespace {

RunTotals sumTotals(const Recording& recording) {
  RunTotals sum{.peak = recording.header().peakBytes,
                .peakNanoseconds = nanosecondsOfTime(recording.header().peakTime)};
  uint64_t live = 0;
  for (const auto& [stack, totals] : recording.totals()) {
    if (recording.isOfMappings(stack)) continue;
    sum.calls += totals.allocated.blocks;
    sum.allocated += totals.allocated.bytes;
    accumulate(sum.temporary, totals.temporary);
    live += totals.liveBytes;
  }
  if (recording.countsTemporary()) sum.temporary = sum.temporary.value_or(0);
  // The recorder's peak lags behind a heap that is still growing.
  if (live > sum.peak && live <= sum.allocated) {
    sum.peak = live;
    sum.peakNanoseconds = nanosecondsOfTime(recording.header().latestTime);
  }
  return sum;
}

void sortShares(std::vector<StackShare>& shares) {
  std::ranges::stable_sort(shares, std::greater(), &StackShare::bytes);
}

// The peak and the end are known for every stack, and not only for the largest few.
HeapMoment momentFromGroups(uint64_t nanoseconds, std::span<const Group> groups,
                            std::optional<uint64_t> Group::*amount) {
  constexpr uint64_t kFinestShare = 1000;
  HeapMoment moment{nanoseconds};
  for (const Group& group : groups) moment.heap += (group.*amount).value_or(0);
  std::vector<StackShare>& shares = moment.stacks.emplace();
  for (const Group& group : groups) {
    const uint64_t bytes = (group.*amount).value_or(0);
    if (bytes > moment.heap / kFinestShare) shares.push_back({group.key, bytes});
  }
  sortShares(shares);
  return moment;
}

std::vector<HeapMoment> recordedMoments(const RecordedStacks& stacks) {
  std::map<uint64_t, std::string> keys;
  std::vector<HeapMoment> moments;
  for (const MemwalkRecordedMoment& recorded : stacks.recording().moments()) {
    HeapMoment& moment =
        moments.emplace_back(HeapMoment{nanosecondsOfTime(recorded.time), recorded.liveBytes});
    if (recorded.residentBytes != 0) moment.resident = recorded.residentBytes;
    if (recorded.hasShares == 0) continue;
    std::map<std::string, uint64_t> byKey;
    for (const auto& [bytes, stack] : recorded.shares) {
      if (stack == 0) continue;
      const auto [known, isNew] = keys.try_emplace(stack);
      if (isNew) known->second = keyOfRecordedStack(stacks, static_cast<uint32_t>(stack));
      byKey[known->second] += bytes;
    }
    std::vector<StackShare>& shares = moment.stacks.emplace();
    for (const auto& [key, bytes] : byKey) shares.push_back({key, bytes});
    sortShares(shares);
  }
  return moments;
}

std::vector<HeapMoment> makeTimeline(const RecordedStacks& stacks, const RunTotals& totals,
                                     std::span<const Group> groups) {
  std::vector<HeapMoment> moments = recordedMoments(stacks);
  moments.insert(moments.begin(), HeapMoment{.stacks = std::vector<StackShare>()});
  moments.push_back(momentFromGroups(totals.peakNanoseconds, groups, &Group::peak));
  moments.back().heap = totals.peak;
  moments.push_back(momentFromGroups(stacks.elapsedNanoseconds(), groups, &Group::requested));
  std::ranges::stable_sort(moments, {}, &HeapMoment::nanoseconds);
  return moments;
}

}  // namespace

void addHistory(const RecordedStacks& stacks, HeapReport& report) {
  const Recording& recording = stacks.recording();
  const RunTotals& totals = report.totals.emplace(sumTotals(recording));
  if (recording.sampleBytes() != 0) report.sampleInterval = recording.sampleBytes();
  if (report.by != "stack" || !recording.hasHistory()) return;
  std::vector<SizeClass>& sizes = report.sizes.emplace();
  for (const auto& [upTo, calls] : recording.callsBySize()) sizes.push_back({upTo, calls});
  report.timeline = makeTimeline(stacks, totals, report.groups);
}

std::vector<Origin> findOrigins(const Analysis& analysis, const Grouping& grouping) {
  constexpr size_t kMostOrigins = 3;
  const RecordedStacks& stacks = *analysis.recorded();
  std::map<uint32_t, std::string> keys;
  std::map<std::string, std::map<std::string, Origin>> byGroup;  // and then by the stack's key
  stacks.recording().forEachBlock([&](const Recording::Record& record) {
    const std::optional<Block> block = analysis.heap().index.find(record.address);
    if (!block || block->range.start != record.address) return;
    const auto [key, isNew] = keys.try_emplace(record.stack);
    if (isNew) key->second = keyOfRecordedStack(stacks, record.stack);
    Origin& origin = byGroup[grouping.keyOf(*block)][key->second];
    if (origin.samples++ == 0) origin.stack = callersOf(stacks, record.stack);
    origin.share += stacks.recording().weightOf(record.requested) *
                    static_cast<double>(block->bytes);  // in bytes, for now
  });
  std::vector<Origin> origins;
  for (const Group& group : grouping.groups) {
    std::vector<Origin> own;
    double estimate = 0;
    for (auto& [key, origin] : byGroup[group.key]) estimate += own.emplace_back(origin).share;
    std::ranges::stable_sort(own, std::greater(), &Origin::share);
    own.resize(std::min(own.size(), kMostOrigins));
    // Part of a group may be of an allocator that is not recorded. Those bytes are no stack's.
    const auto exact = static_cast<double>(group.bytes);
    const auto interval = static_cast<double>(stacks.recording().sampleBytes());
    const bool isExplained = exact <= estimate + 3 * std::sqrt(exact * interval);
    for (Origin& origin : own) {
      origin.group = group.key;
      origin.share /= std::max(isExplained ? estimate : exact, 1.0);
      origins.push_back(std::move(origin));
    }
  }
  return origins;
}

}  // namespace memwalk
