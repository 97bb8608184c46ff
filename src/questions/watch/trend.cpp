#include "questions/watch/trend.hpp"

#include <algorithm>
#include <array>

namespace memwalk {
namespace {

using Readings = std::span<const Reading>;

constexpr size_t kQuarters = 4;
constexpr size_t kFewestReadings = kQuarters + 1;

// The lowest value in these readings. Only a rise of this floor counts as growth, since any memory
// above it was given back.
uint64_t floorOf(Readings readings) { return std::ranges::min(readings, {}, &Reading::low).low; }

uint64_t largestFall(Readings readings) {
  uint64_t peak = 0;
  uint64_t fall = 0;
  for (const Reading& reading : readings) {
    peak = std::max(peak, reading.low);
    fall = std::max(fall, peak - reading.low);
  }
  return fall;
}

// The first reading that has at least `share` of the time before it.
size_t positionAt(Readings readings, double share) {
  const double time = readings.front().time * (1 - share) + readings.back().time * share;
  return std::ranges::lower_bound(readings, time, {}, &Reading::time) - readings.begin();
}

// The rate of steady growth, or 0. The low points must rise in every quarter of the history, by
// more than the usual ups and downs, and must not be levelling off. A cache that fills and empties
// is not growing.
double rateOfClimb(Readings readings) {
  constexpr double kLeastShareOfUsualRate = 0.25;
  std::array<double, kQuarters> rates{};
  size_t start = 0;
  for (size_t quarter = 1; quarter <= kQuarters; ++quarter) {
    const size_t end = std::clamp(positionAt(readings, static_cast<double>(quarter) / kQuarters),
                                  start + 1, readings.size() - 1 - (kQuarters - quarter));
    const uint64_t rise = floorOf(readings.subspan(end)) - floorOf(readings.subspan(start));
    if (rise == 0) return 0;
    // The last quarter does not count here, as its last reading may be a peak that is about to
    // fall.
    if (quarter == kQuarters &&
        floorOf(readings.subspan(start)) - floorOf(readings) <= 2 * largestFall(readings)) {
      return 0;
    }
    rates.at(quarter - 1) = static_cast<double>(rise) / (readings[end].time - readings[start].time);
    start = end;
  }
  const double latest = rates.back();
  std::ranges::sort(rates);
  const double usual = (rates[1] + rates[2]) / 2;
  return latest >= usual * kLeastShareOfUsualRate ? usual : 0;
}

// The rate of growth in rare steps, like that of a vector that doubles, or 0. Each step must be at
// least as large as the one before, and the next must not be overdue.
double rateOfSteps(Readings readings) {
  constexpr size_t kFewestSteps = 3;
  constexpr uint64_t kFinestStep = 16;  // as a part of the whole
  constexpr double kOverdue = 2.5;      // times the last wait, which itself doubles
  std::vector<Reading> levels = {readings.front()};
  for (const Reading& reading : readings) {
    if (reading.low < levels.back().low) return 0;
    if (reading.low > levels.back().low) levels.push_back(reading);
  }
  if (levels.size() <= kFewestSteps) return 0;
  const Readings last = Readings(levels).last(kFewestSteps);
  const uint64_t step = last[2].low - last[1].low;
  const double wait = last[2].time - last[1].time;
  const bool isGoingOn = step >= std::max(last[1].low - last[0].low, last[1].low / kFinestStep) &&
                         readings.back().time - last[2].time < kOverdue * wait &&
                         last[2].time > (readings.front().time + readings.back().time) / 3;
  return isGoingOn ? static_cast<double>(step) / wait : 0;
}

// The rate of growth that began late, or 0. It looks at the last half of the history, then the last
// quarter, and so on. To rule out the rising edge of a sawtooth, the level must be above all
// earlier readings. To rule out the end of a warm-up, the rate must not be much lower than it was
// in the middle of the history.
double rateOfLateClimb(Readings readings) {
  constexpr size_t kFewestLateReadings = 2 * kQuarters;
  const Readings second = readings.subspan(positionAt(readings, 0.25));
  const Readings fourth = readings.subspan(positionAt(readings, 0.75));
  const double middleRate = static_cast<double>(floorOf(fourth) - floorOf(second)) /
                            ((readings.back().time - readings.front().time) / 2);
  for (Readings late = readings;;) {
    late = late.subspan(std::max<size_t>(positionAt(late, 0.5), 1));
    if (late.size() < kFewestLateReadings) return 0;
    const Readings earlier = readings.first(readings.size() - late.size());
    if (floorOf(late.last(late.size() / 2)) <= std::ranges::max(earlier, {}, &Reading::high).high)
      continue;
    if (const double rate = rateOfClimb(late); rate > middleRate / 2) return rate;
  }
}

}  // namespace

void History::add(double time, uint64_t value) {
  readings_.push_back({time, value, value});
  if (readings_.size() <= kMostReadings) return;
  // Merges the two neighbours that cover the least time relative to their age.
  const auto coarseness = [&](size_t first) {
    return (readings_[first + 2].time - readings_[first].time) / (time - readings_[first].time);
  };
  size_t best = 0;
  for (size_t first = 1; first + 2 < readings_.size(); ++first) {
    if (coarseness(first) < coarseness(best)) best = first;
  }
  readings_[best].low = std::min(readings_[best].low, readings_[best + 1].low);
  readings_[best].high = std::max(readings_[best].high, readings_[best + 1].high);
  readings_.erase(readings_.begin() + static_cast<ptrdiff_t>(best) + 1);
}

std::optional<double> judgeGrowth(std::span<const Reading> readings) {
  if (readings.size() < kFewestReadings) return std::nullopt;
  for (const auto rateOf : {rateOfClimb, rateOfLateClimb, rateOfSteps}) {
    if (const double rate = rateOf(readings); rate > 0) return rate;
  }
  return 0;
}

}  // namespace memwalk
