#include "target/live/cgroup.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace memwalk {
namespace {

class Cgroup : public testing::Test {
 protected:
  ~Cgroup() override { std::filesystem::remove_all(mount); }

  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path(mount + name).parent_path());
    std::ofstream(mount + name) << text;
  }

  const std::string mount = testing::TempDir() + "cgroup-" + std::to_string(getpid());
};

TEST_F(Cgroup, AContainerSeesOnlyItsPartOfTheTree) {
  const auto path = CgroupPath::find(
      "5:cpu:/x\n4:blkio,memory:/docker/abc/job\n0::/\n",
      "1 1 0:1 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
      "2 1 0:2 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,blkio,memory\n");
  ASSERT_TRUE(path);
  EXPECT_EQ(path->mount + path->group, "/sys/fs/cgroup/memory/job");
  EXPECT_FALSE(path->unified);
}

TEST_F(Cgroup, TheAncestorWithLeastRoomCounts) {
  write("/a/memory.max", "1000\n");
  write("/a/memory.current", "990\n");
  write("/a/memory.stat", "active_file 30\ninactive_file 10\n");
  write("/a/b/memory.max", "500\n");
  write("/a/b/memory.current", "100\n");
  write("/a/b/c/memory.max", "max\n");
  write("/a/b/c/memory.current", "100\n");
  const auto group = tightestCgroup({mount, "/a/b/c", true});
  ASSERT_TRUE(group);
  EXPECT_EQ(group->group, "/a");
  EXPECT_EQ(group->headroom(), 50);
}

TEST_F(Cgroup, BothVersionsSayWhatTheUseIs) {
  write("/memory.max", "900\n");
  write("/memory.current", "500\n");
  write("/memory.limit_in_bytes", "900\n");
  write("/memory.usage_in_bytes", "500\n");
  write("/memory.kmem.usage_in_bytes", "25\n");
  write("/memory.stat",
        "anon 300\nkernel 20\nkernel_stack 8\nsock 5\nshmem 70\nrss 1\ntotal_rss 300\ntotal_shmem "
        "70\n");
  for (const bool unified : {false, true}) {
    const CgroupMemory group = tightestCgroup({mount, "", unified}).value();
    EXPECT_EQ(std::tuple(group.anonymous, group.tmpfs, group.kernel), std::tuple(300, 70, 25));
  }
}

TEST_F(Cgroup, ThrottlingAndSwapHaveLimitsOfTheirOwn) {
  write("/a/memory.high", "800\n");
  write("/a/memory.current", "700\n");
  write("/a/memory.stat", "active_file 30\ninactive_file 10\n");
  write("/a/memory.swap.max", "max\n");
  write("/a/b/memory.high", "max\n");
  write("/a/b/memory.swap.max", "50\n");
  write("/a/b/memory.swap.current", "20\n");
  const CgroupPath path{mount, "/a/b", true};
  EXPECT_EQ(tightestHighLimit(path).headroom(), 140);
  EXPECT_EQ(tightestSwapLimit(path).headroom(), 30);
}

TEST_F(Cgroup, VersionOneLimitsRamAndSwapTogether) {
  write("/memory.limit_in_bytes", "900\n");
  write("/memory.usage_in_bytes", "500\n");
  write("/memory.memsw.limit_in_bytes", "1000\n");
  write("/memory.memsw.usage_in_bytes", "530\n");
  const Gauge swap = tightestSwapLimit({mount, "", false});
  EXPECT_EQ(std::pair(swap.max, swap.used), std::pair(100UL, 30UL));
  write("/memory.memsw.limit_in_bytes", "9223372036854771712\n");
  EXPECT_FALSE(tightestSwapLimit({mount, "", false}).isLimited());
}

TEST_F(Cgroup, AnotherNamespaceIsReadThroughItsOwnMount) {
  write("/self/mountinfo", "1 1 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
  write("/7/cgroup", "0::/../app/job\n");
  EXPECT_FALSE(CgroupPath::of(7, "memory", mount));
  write("/7/mountinfo", "1 1 0:1 /../app /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
  write("/7/root/sys/fs/cgroup/job/memory.max", "900\n");
  write("/7/root/sys/fs/cgroup/job/memory.current", "500\n");
  EXPECT_EQ(tightestCgroup(CgroupPath::of(7, "memory", mount).value()).value().headroom(), 400);
}

TEST_F(Cgroup, TheHostsTreeIsSearchedFromInsideANamespace) {
  write("/self/mountinfo", "1 1 0:1 /../.. " + mount + "/host rw - cgroup2 cgroup2 rw\n");
  write("/host/user/app/cgroup.threads", "17\n71\n");
  write("/host/system/app/cgroup.threads", "6\n7\n");
  write("/7/cgroup", "0::/../app\n");
  EXPECT_EQ(CgroupPath::of(7, "memory", mount).value().group, "/system/app");
  write("/7/cgroup", "0::/../../other/app\n");
  EXPECT_EQ(CgroupPath::of(7, "memory", mount).value().group, "/other/app");
}

TEST_F(Cgroup, VersionOneHasNoWordForUnlimited) {
  write("/memory.limit_in_bytes", "9223372036854771712\n");
  write("/memory.usage_in_bytes", "4096\n");
  EXPECT_FALSE(tightestCgroup({mount, "", false}));
}

}  // namespace
}  // namespace memwalk
