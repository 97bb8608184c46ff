// The files are as Linux 6.1 writes them, less some lines that nothing reads.
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/units.hpp"
#include "questions/why/deaths.hpp"
#include "space/diagnosis.hpp"
#include "target/live/oom_counters.hpp"
#include "target/live/read_limits.hpp"

namespace memwalk {
namespace {

class KernelFiles : public testing::Test {
 protected:
  ~KernelFiles() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text;
  }
  void write(const std::string& name, uint64_t number) const {
    write(name, fmt::format("{}\n", number));
  }

  const std::string root = testing::TempDir() + "kernel-files-" + std::to_string(getpid());
  const std::string proc = root + "/proc";
};

class MachineLimits : public KernelFiles {
 protected:
  MachineLimits() {
    write("/proc/meminfo",
          "MemTotal:         468000 kB\nMemFree:          420000 kB\nMemAvailable:     410000 kB\n"
          "SwapCached:            0 kB\nSwapTotal:          2000 kB\nSwapFree:           1000 kB\n"
          "CommitLimit:      236000 kB\nCommitted_AS:      16000 kB\n");
    write("/proc/loadavg", "0.31 0.08 0.03 1/52 131\n");
    write("/proc/sys/kernel/threads-max", 3500);
    write("/proc/sys/vm/max_map_count", 65530);
    write("/proc/sys/vm/overcommit_memory", 2);
    write("/proc/sys/vm/admin_reserve_kbytes", 8192);
    write("/proc/sys/vm/user_reserve_kbytes", 14000);
  }

  Limits read(bool isAdministrator, uint64_t mapped) const {
    Limits limits{.addressSpace = {.used = mapped}};
    readMachineLimits(proc, isAdministrator, limits);
    return limits;
  }
};

TEST_F(MachineLimits, OnlyStrictOvercommitHasACommitLimit) {
  write("/proc/sys/vm/overcommit_memory", 0);
  const Limits limits = read(false, 0);
  EXPECT_FALSE(limits.commit.isLimited());
  EXPECT_EQ(std::pair(limits.ram.max, limits.ram.used), std::pair(470000 * kKiB, 59000 * kKiB));
  EXPECT_EQ(limits.machineTasks.headroom(), 3500 - 52);
  EXPECT_EQ(limits.mappings.max, 65530);
}

TEST_F(MachineLimits, ReservesComeOffTheCommitLimit) {
  EXPECT_EQ(read(true, 3200 * kKiB).commit.max, (236000 - 100 - 4) * kKiB);
  EXPECT_EQ(read(false, 3200 * kKiB).commit.max, (236000 - 8192 - 100 - 4) * kKiB);
  EXPECT_EQ(read(true, kGiB).commit.max, (236000 - 14000 - 4) * kKiB);
}

TEST_F(MachineLimits, ReachingTheCommitLimitExactlyIsRefused) {
  const Limits limits = read(true, 0);
  EXPECT_EQ(diagnose({.commit = 220000 * kKiB}, limits).cause, Cause::CommitLimit);
  EXPECT_EQ(diagnose({.commit = 219996 * kKiB}, limits).cause, Cause::Unknown);
}

TEST_F(MachineLimits, MissingFilesLimitNothing) {
  std::filesystem::remove_all(proc);
  const Limits limits = read(false, 0);
  for (const Gauge gauge : {limits.ram, limits.commit, limits.mappings, limits.machineTasks})
    EXPECT_FALSE(gauge.isLimited());
}

// The parameter says whether the groups are of version 2.
class OomFiles : public KernelFiles, public testing::WithParamInterface<bool> {
 protected:
  struct Counts {
    uint64_t full = 0;
    uint64_t fullBelow = 0;
    uint64_t kills = 0;
  };

  OomFiles() {
    setMachineKills(0);
    setGroup("/job", 64 * kMiB, {});
  }

  void setMachineKills(uint64_t kills) const {
    write("/proc/vmstat", fmt::format("drop_slab 0\noom_kill {}\nnuma_pte_updates 0\n", kills));
  }

  void setGroup(const std::string& name, uint64_t limit, Counts counts) const {
    const std::string prefix = "/cgroup" + name + "/memory.";
    write(prefix + (GetParam() ? "max" : "limit_in_bytes"), limit);
    write(prefix + (GetParam() ? "current" : "usage_in_bytes"), 200 * kKiB);
    write(prefix + (GetParam() ? "peak" : "max_usage_in_bytes"), 64 * kMiB);
    if (GetParam()) {
      constexpr auto kEvents = "low 0\nhigh 0\nmax {}\noom {}\noom_kill {}\noom_group_kill 0\n";
      const uint64_t all = counts.full + counts.fullBelow;
      write(prefix + "events", fmt::format(kEvents, 37 * all, all, counts.kills));
      write(prefix + "events.local", fmt::format(kEvents, 37 * counts.full, counts.full, 0));
    } else {
      write(prefix + "failcnt", 37 * counts.full);
      write(prefix + "oom_control",
            fmt::format("oom_kill_disable 0\nunder_oom 0\noom_kill {}\n", counts.kills));
    }
  }

  CgroupPath path(const std::string& name) const { return {root + "/cgroup", name, GetParam()}; }
  OomCounters read(const std::string& name) const { return OomCounters::read(path(name), proc); }

  static std::string culprit(const std::optional<OomKill>& kill) {
    if (!kill) return "none";
    return kill->group ? kill->group->memory.group : "machine";
  }
};

INSTANTIATE_TEST_SUITE_P(Cgroups, OomFiles, testing::Bool(),
                         [](const auto& each) { return each.param ? "v2" : "v1"; });

TEST_P(OomFiles, TheGroupsOwnLimit) {
  const OomCounters before = read("/job");
  EXPECT_EQ(culprit(findOomKill(before, read("/job"))), "none");
  setMachineKills(1);
  setGroup("/job", 64 * kMiB, {.full = 1, .kills = 1});
  EXPECT_EQ(culprit(findOomKill(before, read("/job"))), "/job");
}

TEST_P(OomFiles, AParentsLimit) {
  setGroup("/job/step", 256 * kMiB, {});
  const OomCounters before = read("/job/step");
  setMachineKills(1);
  setGroup("/job", 64 * kMiB, {.full = 1});
  setGroup("/job/step", 256 * kMiB, {.kills = 1});
  EXPECT_EQ(culprit(findOomKill(before, read("/job/step"))), "/job");
}

TEST_P(OomFiles, AParentIsNotBlamedForItsChildsLimit) {
  setGroup("/job/step", 64 * kMiB, {});
  const OomCounters before = read("/job/step");
  setMachineKills(1);
  setGroup("/job", 64 * kMiB, {.fullBelow = 1});
  setGroup("/job/step", 64 * kMiB, {.full = 1, .kills = 1});
  EXPECT_EQ(culprit(findOomKill(before, read("/job/step"))), "/job/step");
}

TEST_P(OomFiles, TheMachineKillsInAGroupThatWasNotFull) {
  const OomCounters before = read("/job");
  const OomCounters beforeWithNoGroup = OomCounters::read(std::nullopt, proc);
  setMachineKills(1);
  setGroup("/job", 64 * kMiB, {.kills = 1});
  EXPECT_EQ(culprit(findOomKill(before, read("/job"))), "machine");
  EXPECT_EQ(culprit(findOomKill(beforeWithNoGroup, OomCounters::read(std::nullopt, proc))),
            "machine");
}

TEST_P(OomFiles, AKillElsewhereIsNotOurs) {
  const OomCounters before = read("/job");
  setMachineKills(1);
  EXPECT_EQ(culprit(findOomKill(before, read("/job"))), "none");
  EXPECT_EQ(culprit(findOomKill(before, read("/job/no-controller"))), "none");
}

TEST_P(OomFiles, ThePeakIsNoMoreThanALoweredLimit) {
  setGroup("/job", 32 * kMiB, {});
  EXPECT_EQ(read("/job").limitedGroups.at("/job").peak, 32 * kMiB);
}

TEST_P(OomFiles, EachGroupHasItsOwnPast) {
  setMachineKills(7);
  setGroup("/past", 64 * kMiB, {.full = 5, .kills = 5});
  setGroup("/job", 64 * kMiB, {.full = 2, .kills = 2});
  OomKillTracker tracker(proc);
  tracker.watch(path("/past"));
  tracker.watch(path("/job"));
  setMachineKills(8);
  EXPECT_EQ(culprit(tracker.takeKill(path("/job"))), "none");
  setMachineKills(9);
  setGroup("/job", 64 * kMiB, {.full = 3, .kills = 3});
  tracker.watch(path("/job"));
  EXPECT_EQ(culprit(tracker.takeKill(path("/job"))), "/job");
}

TEST_P(OomFiles, EachKillExplainsOneDeath) {
  OomKillTracker tracker(proc);
  tracker.watch(std::nullopt);
  setMachineKills(2);
  setGroup("/job", 64 * kMiB, {.full = 1, .kills = 2});
  for (const char* expected : {"/job", "/job", "none"})
    EXPECT_EQ(culprit(tracker.takeKill(path("/job"))), expected);
  EXPECT_EQ(culprit(tracker.takeKill(std::nullopt)), "none");
}

TEST(OomKillReport, AGroupsKillGivesItsLimitAndWhatFilledIt) {
  const CgroupMemory memory{.group = "/job", .limit = 64 * kMiB, .tmpfs = 48 * kMiB};
  const FailureReport report = describeOomKill({{{memory, 63 * kMiB, 1}}}, {}, 15 * kMiB);
  EXPECT_EQ(report.cause, "oom-kill");
  EXPECT_EQ(std::tuple(report.limit->limit, report.limit->used, report.limit->max),
            std::tuple("cgroup", 63 * kMiB, 64 * kMiB));
  EXPECT_THAT(report.reason, testing::HasSubstr("cgroup /job"));
  EXPECT_THAT(report.notes, testing::Contains(testing::HasSubstr("was tmpfs")));
  EXPECT_THAT(report.remedies, testing::Contains(testing::StartsWith("MemoryMax=128M")));
}

TEST(OomKillReport, TheMachinesLastUseIncludesTheVictim) {
  const Limits machine{.ram = {500 * kMiB, 50 * kMiB}};
  const FailureReport report = describeOomKill({}, machine, 440 * kMiB);
  EXPECT_EQ(std::tuple(report.limit->limit, report.limit->used, report.limit->max),
            std::tuple("oom-kill", 490 * kMiB, 500 * kMiB));
  EXPECT_EQ(describeOomKill({}, machine, 460 * kMiB).limit->used, 500 * kMiB);
}

}  // namespace
}  // namespace memwalk
