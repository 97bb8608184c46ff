#include "target/service/cgroup_tree.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.hpp"

namespace memwalk {
namespace {

class CgroupTree : public testing::Test {
 protected:
  ~CgroupTree() override { std::filesystem::remove_all(top); }

  void add(const std::string& directory, std::string_view pids = "") const {
    std::filesystem::create_directories(top + directory);
    std::ofstream(top + directory + "/cgroup.procs") << pids;
  }
  CgroupFinder unified(std::string_view root = "/") const {
    return CgroupFinder(fmt::format("1 1 0:1 {} {} rw - cgroup2 cgroup2 rw\n", root, top));
  }
  static auto refuses(const char* words) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
  }

  const std::string top = testing::TempDir() + "cgroup-tree-" + std::to_string(getpid());
};

TEST_F(CgroupTree, APathIsTakenAsProcShowsItOrAsADirectory) {
  add("");
  add("/a/b");
  for (const std::string& path : std::vector<std::string>{"/a/b", "a/b/", "a//./b", top + "/a/b"})
    EXPECT_EQ(unified().byPath(path).group, "/a/b") << path;
  EXPECT_EQ(unified().byPath("/").file("x"), top + "/x");
  EXPECT_EQ(unified("/docker/1").byPath("/docker/1/a/b").group, "/a/b");
  EXPECT_THAT([&] { unified().byPath("/a/c"); }, refuses("there is no cgroup /a/c"));
}

TEST_F(CgroupTree, AUnitIsFoundInAnySlice) {
  add("/system.slice/nginx.service");
  add("/system.slice/_cpu.service");
  add("/system.slice/system-postgresql.slice/postgresql@15-main.service");
  add("/system.slice/php8.2-fpm.service");
  add("/user.slice/session-3.scope");
  for (const char* name : {"nginx", "nginx.service"})
    EXPECT_EQ(unified().byUnit(name).group, "/system.slice/nginx.service");
  for (const char* name : {"cpu", "postgresql@15-main", "php8.2-fpm", "session-3.scope"})
    EXPECT_THAT(unified().byUnit(name).group, testing::HasSubstr(name));
  EXPECT_THAT([&] { unified().byUnit("ngin"); }, refuses("systemctl status ngin.service"));
  add("/user.slice/nginx.service");
  EXPECT_THAT([&] { unified().byUnit("nginx"); },
              refuses("cgroup:/system.slice/nginx.service and cgroup:/user.slice/nginx.service"));
}

TEST_F(CgroupTree, VersionOneHasTheMemoryControllerFirstAndThenSystemdsOwnTree) {
  const CgroupFinder finder(
      fmt::format("1 1 0:1 / {0}/systemd rw - cgroup cgroup rw,name=systemd\n"
                  "2 1 0:2 / {0}/cpu rw - cgroup cgroup rw,cpu\n"
                  "3 1 0:3 / {0}/memory rw - cgroup cgroup rw,memory\n",
                  top));
  for (const char* group : {"/systemd/a.service", "/memory/a.service", "/systemd/b.service"})
    add(group);
  EXPECT_EQ(finder.byUnit("a").mount, top + "/memory");
  EXPECT_FALSE(finder.byUnit("a").unified);
  EXPECT_EQ(finder.byUnit("b").mount, top + "/systemd");
}

TEST_F(CgroupTree, AContainerIsFoundUnderEachRuntime) {
  char digit = 'a';
  for (const auto& [before, after] : {std::pair("/docker/", ""),
                                      {"/system.slice/docker-", ".scope"},
                                      {"/kubepods.slice/pod1.slice/cri-containerd-", ".scope"},
                                      {"/kubepods.slice/crio-", ".scope"},
                                      {"/machine.slice/libpod-", ".scope"}}) {
    const std::string id(64, digit++);
    const std::string group = before + id + after;
    add(fmt::format("{}/{}", group, id));
    add(fmt::format("/machine.slice/libpod-conmon-{}.scope", id));
    EXPECT_EQ(unified().byContainer(id).group, group);
    EXPECT_EQ(unified().byContainer(id.substr(0, kShortIdDigits)).group, group);
    EXPECT_EQ(unified(group).byContainer(id).group, "");
  }
  EXPECT_THAT([&] { unified().byContainer("0123456789ab"); }, refuses("no cgroup here"));
  EXPECT_TRUE(looksLikeContainerId("0123456789ab"));
  EXPECT_FALSE(looksLikeContainerId("facade"));
}

TEST_F(CgroupTree, TheProcessesBelowAGroupBelongToIt) {
  add("/a", "1\n2\n");
  add("/a/b/c", "3\n0\nnonsense\n99999999999\n");
  add("/d", "4\n");
  EXPECT_THAT(listCgroupProcesses({top, "/a", true}), testing::UnorderedElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace memwalk
