#include "space/diagnosis.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace memwalk {
namespace {

RC_GTEST_PROP(Diagnosis, NamesALimitOnlyIfItsArithmeticHolds,
              (const std::array<uint8_t, 9>& pages)) {
  const Limits limits{.addressSpace = {pages[0], pages[1]},
                      .data = {pages[2], pages[3]},
                      .commit = {pages[4], pages[5]}};
  const Diagnosis found =
      diagnose({.addressSpace = pages[6], .data = pages[7], .commit = pages[8]}, limits);
  const auto exceeds = [&](size_t limit, size_t asked) {
    return pages[asked] != 0 && pages[limit + 1] + pages[asked] > pages[limit];
  };
  const Cause expected = exceeds(0, 6)   ? Cause::RlimitAs
                         : exceeds(2, 7) ? Cause::RlimitData
                         : exceeds(4, 8) ? Cause::CommitLimit
                                         : Cause::Unknown;
  RC_ASSERT(found.cause == expected);
}

TEST(Diagnosis, AMappingMayPassTheLimitThatASplitMayNot) {
  const Limits full{.mappings = {100, 100}};
  EXPECT_EQ(diagnose({.spareMappings = 0}, full).cause, Cause::Unknown);
  EXPECT_EQ(diagnose({.spareMappings = 1}, full).cause, Cause::MaxMapCount);
  EXPECT_EQ(diagnose({}, {.mappings = {100, 101}}).cause, Cause::Unknown);
}

TEST(Diagnosis, TheHeuristicLooksAtOneRequestAlone) {
  Limits limits{.ram = {8 * kGiB, 7 * kGiB}};
  EXPECT_EQ(diagnose({.commitAtOnce = 8 * kGiB}, limits).cause, Cause::Unknown);
  EXPECT_EQ(diagnose({.commitAtOnce = 9 * kGiB}, limits).cause, Cause::Overcommit);
  limits.overcommit = Limits::Overcommit::Always;
  EXPECT_EQ(diagnose({.commitAtOnce = 9 * kGiB}, limits).cause, Cause::Unknown);
}

TEST(Diagnosis, TasksHaveThreeLimits) {
  EXPECT_EQ(diagnose({.tasks = 1}, {.groupTasks = {5, 5}}).cause, Cause::PidsMax);
  EXPECT_EQ(diagnose({.tasks = 1}, {.machineTasks = {5, 5}}).cause, Cause::ThreadsMax);
  EXPECT_EQ(diagnose({.tasks = 1}, {.userTasks = {5, 4}}).cause, Cause::Unknown);
}

TEST(Diagnosis, AFullGroupSwapsAsFarAsItMay) {
  const CgroupMemory group{.limit = 100, .used = 100};
  EXPECT_EQ(diagnoseTouch(50, {.swap = {60, 10}}, group).cause, Cause::Unknown);
  EXPECT_EQ(diagnoseTouch(51, {.swap = {60, 10}}, group).cause, Cause::Cgroup);
  EXPECT_EQ(diagnoseTouch(21, {.swap = {60, 10}, .groupSwap = {20, 0}}, group).cause,
            Cause::Cgroup);
}

TEST(Diagnosis, ThePageCacheGivesWayToATouch) {
  const CgroupMemory group{.limit = 100, .used = 95, .pageCache = 40};
  EXPECT_EQ(diagnoseTouch(45, {}, group).cause, Cause::Unknown);
  EXPECT_EQ(diagnoseTouch(46, {}, group).cause, Cause::Cgroup);
}

}  // namespace
}  // namespace memwalk
