#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace memwalk {

// The range of a figure over one sample, or over several that have been merged.
struct Reading {
  double time;  // in seconds, of the first of them
  uint64_t low;
  uint64_t high;
};

// The history of a figure in a bounded amount of memory. Older readings are merged, and so are
// coarser.
class History {
 public:
  static constexpr size_t kMostReadings = 96;

  // Each `time` is later than the last.
  void add(double time, uint64_t value);
  std::span<const Reading> readings() const { return readings_; }

 private:
  std::vector<Reading> readings_;
};

// How much the figure gains in a second: 0 if it is steady, and unset while it is too early to say.
// One step, a warm-up that has levelled off, noise and a sawtooth are all steady.
std::optional<double> judgeGrowth(std::span<const Reading> readings);

}  // namespace memwalk
