#include "questions/watch/trend.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "questions/watch/sampler.hpp"

namespace memwalk {
namespace {

std::optional<double> rateAfter(uint64_t seconds, const std::function<uint64_t(uint64_t)>& value) {
  History history;
  for (uint64_t time = 0; time < seconds; ++time)
    history.add(static_cast<double>(time), value(time));
  EXPECT_LE(history.readings().size(), History::kMostReadings);
  return judgeGrowth(history.readings());
}

TEST(Trend, FourSamplesAreTooFew) {
  EXPECT_EQ(rateAfter(4, [](uint64_t time) { return 100 * time; }), std::nullopt);
}

TEST(Trend, ALineGrowsAtItsSlope) {
  for (const uint64_t seconds : {5, 6, 7, 20, 2000})
    EXPECT_EQ(rateAfter(seconds, [](uint64_t time) { return 5000 + 100 * time; }), 100) << seconds;
}

TEST(Trend, WhatWasAllocatedOnceIsSteady) {
  for (uint64_t when = 0; when < 20; ++when)
    EXPECT_EQ(rateAfter(20, [&](uint64_t time) { return time < when ? 0 : kGiB; }), 0) << when;
}

TEST(Trend, AWarmUpThatLevelsOffIsSteady) {
  for (const uint64_t seconds : {10, 40, 400}) {
    EXPECT_EQ(rateAfter(seconds, [&](uint64_t time) { return std::min(time, seconds * 6 / 10); }),
              0);
    EXPECT_EQ(rateAfter(seconds,
                        [&](uint64_t time) { return 1e6 * (1 - std::exp(-6.0 * time / seconds)); }),
              0);
  }
}

TEST(Trend, ASawtoothIsSteadyAfterItsFirstTooth) {
  for (const uint64_t period : {3, 10, 45}) {
    for (uint64_t seconds = period + 2; seconds < 130; seconds += 3)
      EXPECT_EQ(rateAfter(seconds, [&](uint64_t time) { return time % period; }), 0) << seconds;
  }
}

TEST(Trend, NoiseIsSteady) {
  std::mt19937 random(1);
  for (int run = 0; run < 300; ++run)
    EXPECT_EQ(rateAfter(10 + run % 40, [&](uint64_t /*time*/) { return random() % 1000; }), 0);
}

TEST(Trend, GrowthShowsThroughASawtooth) {
  const auto value = [](uint64_t time) { return 10 * time + 100 * (time % 7); };
  EXPECT_NEAR(rateAfter(500, value).value(), 10, 2);
}

TEST(Trend, GrowthThatBeginsLateIsSeen) {
  const auto value = [](uint64_t time) { return 100 * std::max<uint64_t>(time, 1970); };
  EXPECT_EQ(rateAfter(2000, value), 100);
}

TEST(Trend, AVectorThatDoublesGrowsUntilItStops) {
  for (const uint64_t seconds : {20, 32, 34, 60})
    EXPECT_GT(rateAfter(seconds, [](uint64_t time) { return std::bit_ceil(time); }), 0) << seconds;
  EXPECT_EQ(
      rateAfter(90, [](uint64_t time) { return std::bit_ceil(std::min<uint64_t>(time, 32)); }), 0);
}

TEST(TrendTracker, AFewLostBlocksDoNotSpeakForTheirGroup) {
  const std::vector<LimitReport> limits = {{"cgroup", LimitUnit::Byte, 9000, 1000},
                                           {"rlimit-stack", LimitUnit::Byte, 10, 9},
                                           {"rlimit-as", LimitUnit::Byte, 90000, 89}};
  TrendTracker book;
  std::vector<GroupTrend> trends;
  for (uint64_t time = 0; time < 6; ++time) {
    trends = book.record(static_cast<double>(time),
                         {{"grows", {{9, 1000 + 100 * time}, false, {1, 8}}},
                          {"leaks", {{9, 1000 + 10 * time}, false, {time, 10 * time}}},
                          {"stays", {{9, 5000}, false, {1, 8}}}},
                         true, limits);
  }
  EXPECT_EQ(trends.at(0).verdict, Verdict::Growing);
  EXPECT_EQ(trends.at(0).limit, "cgroup");
  EXPECT_EQ(trends.at(0).secondsToLimit, 80);
  EXPECT_EQ(trends.at(1).verdict, Verdict::Lost);
  EXPECT_EQ(trends.at(2).verdict, Verdict::Steady);
}

TEST(SamplingSchedule, ALongPauseStretchesTheInterval) {
  using namespace std::chrono_literals;
  const SamplingSchedule schedule{1s, 0.25};
  EXPECT_EQ(schedule.intervalAfter(1ms), 1s);
  EXPECT_EQ(schedule.intervalAfter(2s), 8s);
}

}  // namespace
}  // namespace memwalk
