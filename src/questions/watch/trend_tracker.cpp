#include "questions/watch/trend_tracker.hpp"

#include "space/diagnosis.hpp"

namespace memwalk {
namespace {

constexpr size_t kMostTracks = 4096;
constexpr size_t kMostAbsences = 16;
constexpr size_t kRecentReadings = 8;

// Positions in a track's `memory`.
enum TrackedFigure : size_t {
  Reserved,
  Committed,
  InMemory,
  Charged,
  Locked,
  Regions,
  FigureCount
};

using FigureRates = std::array<double, FigureCount>;

std::array<uint64_t, FigureCount> figuresOf(const MemoryUse& use) {
  return {use.reserved.value_or(0),
          use.committed.value_or(0),
          use.resident.value_or(0) + use.swapped.value_or(0),
          use.charged.value_or(0),
          use.locked.value_or(0),
          use.regions.value_or(0)};
}

// How fast a limit is being used up. Blocks in use count against every limit on bytes. But a
// mapping that is never touched takes no RAM, and a mere reservation is not committed.
double rateAgainst(const LimitReport& limit, double ofBlocks, const FigureRates& rates) {
  const auto is = [&](Cause cause) { return limit.limit == nameOf(cause); };
  if (is(Cause::Cgroup) || is(Cause::CgroupHigh) || is(Cause::OomKill))
    return std::max(ofBlocks, rates[Charged]);
  if (is(Cause::RlimitData) || is(Cause::CommitLimit)) return std::max(ofBlocks, rates[Committed]);
  if (is(Cause::RlimitAs) || is(Cause::AddressSpace)) return std::max(ofBlocks, rates[Reserved]);
  if (is(Cause::RlimitMemlock)) return rates[Locked];
  return is(Cause::MaxMapCount) ? rates[Regions] : 0;
}

void forecast(double ofBlocks, const FigureRates& rates, const std::vector<LimitReport>& limits,
              GroupTrend& trend) {
  for (const LimitReport& limit : limits) {
    const double rate = rateAgainst(limit, ofBlocks, rates);
    if (!limit.max || rate <= 0) continue;
    const double seconds = static_cast<double>(Gauge{*limit.max, limit.used}.headroom()) / rate;
    if (trend.secondsToLimit && *trend.secondsToLimit <= seconds) continue;
    trend.secondsToLimit = seconds;
    trend.limit = limit.limit;
  }
}

std::vector<uint64_t> recentOf(const History& history) {
  std::vector<uint64_t> recent;
  const std::span<const Reading> readings = history.readings();
  for (const Reading& reading : readings.last(std::min(readings.size(), kRecentReadings)))
    recent.push_back(reading.low);
  return recent;
}

// The rate shown is that of the group's bytes, unless its resident or reserved memory grows faster.
FigureRates judgeMemory(const std::vector<History>& histories, const MemoryUse& use,
                        GroupTrend& trend) {
  trend.resident = use.resident;
  trend.swapped = use.swapped;
  FigureRates rates{};
  if (histories.empty()) return rates;
  for (size_t figure = 0; figure < FigureCount; ++figure)
    rates.at(figure) = judgeGrowth(histories[figure].readings()).value_or(0);
  if (use.resident) trend.recentResident = recentOf(histories[InMemory]);
  if (rates[Regions] > 0) trend.regionsPerSecond = rates[Regions];
  if (outgrowsSize(rates[InMemory], trend.bytesPerSecond.value_or(0))) {
    trend.bytesPerSecond = rates[InMemory];
    trend.measure = Measure::Resident;
  } else if (!trend.bytesPerSecond && rates[Reserved] > 0) {
    trend.bytesPerSecond = rates[Reserved];
    trend.measure = Measure::Reserved;
  }
  return rates;
}

// A group is called lost if most of it is lost, or if lost blocks make up most of its growth.
void judge(const History& bytes, const History& lost, const std::vector<History>& memory,
           const GroupTotal& entry, const std::vector<LimitReport>& limits, GroupTrend& trend) {
  const std::optional<double> rate = judgeGrowth(bytes.readings());
  const double lostRate = judgeGrowth(lost.readings()).value_or(0);
  const double fastest = std::max(rate.value_or(0), lostRate);
  if (fastest > 0) trend.bytesPerSecond = fastest;
  const FigureRates rates =
      entry.memory ? judgeMemory(memory, *entry.memory, trend) : FigureRates();
  const bool isMostlyLost = entry.lost.blocks != 0 && entry.lost.bytes >= entry.bytes / 2;
  if (isMostlyLost || lostRate > rate.value_or(0) / 2) {
    trend.verdict = Verdict::Lost;
  } else if (rate) {
    trend.verdict = trend.grows() ? Verdict::Growing : Verdict::Steady;
  }
  const bool isOfBlocks = !entry.memory || trend.lost;  // nothing of a mapping is ever lost
  if (trend.grows()) forecast(isOfBlocks ? fastest : 0, rates, limits, trend);
  trend.recent = recentOf(bytes);
}

auto urgencyOf(const GroupTrend& trend) {
  return std::tuple(trend.bytesPerSecond, trend.regionsPerSecond, trend.verdict == Verdict::Lost,
                    trend.bytes);
}

}  // namespace

void TrendTracker::extend(Track& track, double time, const GroupTotal& entry, bool withMemory) {
  track.bytes.add(time, entry.bytes);
  track.lost.add(time, entry.lost.bytes);
  if (!withMemory) return;
  track.memory.resize(FigureCount);
  for (size_t figure = 0; const uint64_t value : figuresOf(entry.memory.value_or(MemoryUse())))
    track.memory[figure++].add(time, value);
}

// If there are too many groups, only the largest are tracked.
void TrendTracker::admit(const GroupTotals& groups) {
  std::vector<const GroupTotals::value_type*> wanted;
  for (const auto& group : groups) wanted.push_back(&group);
  std::ranges::stable_sort(wanted, std::greater(),
                           [](const auto* group) { return group->second.bytes; });
  wanted.resize(std::min(wanted.size(), kMostTracks));

  std::map<std::string, Track> tracks;
  for (const auto* group : wanted) {
    if (auto known = tracks_.extract(group->first)) {
      known.mapped().absences = 0;
      tracks.insert(std::move(known));
    } else {
      tracks.emplace(group->first, isSelective_ ? Track() : blank_);
    }
  }
  for (auto& [key, track] : tracks_) {
    if (tracks.size() < kMostTracks && ++track.absences <= kMostAbsences)
      tracks.emplace(key, std::move(track));
  }
  tracks_ = std::move(tracks);
  isSelective_ = groups.size() > kMostTracks;
}

std::vector<GroupTrend> TrendTracker::record(double time, const GroupTotals& groups, bool knowsLost,
                                             const std::vector<LimitReport>& limits) {
  admit(groups);
  const bool withMemory = std::ranges::any_of(
      groups, [](const auto& group) { return group.second.memory.has_value(); });
  extend(blank_, time, {}, withMemory);
  for (auto& [key, track] : tracks_)
    extend(track, time, groups.contains(key) ? groups.at(key) : GroupTotal(), withMemory);

  const Track untracked;
  std::vector<GroupTrend> trends;
  for (const auto& [key, entry] : groups) {
    GroupTrend& trend = trends.emplace_back(GroupTrend{entry, key, entry.guessed});
    if (knowsLost) trend.lost = entry.lost;
    const Track& track = tracks_.contains(key) ? tracks_.at(key) : untracked;
    judge(track.bytes, track.lost, track.memory, entry, limits, trend);
  }
  std::ranges::stable_sort(trends, std::greater(), urgencyOf);
  return trends;
}

}  // namespace memwalk
