#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/cgroup_memory.hpp"
#include "target/limits.hpp"

namespace memwalk {

// Where a process's controller keeps its files.
struct CgroupPath {
  std::string mount;
  std::string group;  // below the mount: empty, or beginning with a slash
  bool unified;       // version 2

  // From the text of /proc/PID/cgroup and of a mountinfo.
  static std::optional<CgroupPath> find(std::string_view membership, std::string_view mounts,
                                        std::string_view controller = "memory");
  // Looks among our own mounts, and then among those of the process, which may be in another cgroup
  // namespace.
  static std::optional<CgroupPath> of(pid_t pid, std::string_view controller = "memory",
                                      const std::string& proc = "/proc");

  std::string file(const std::string& name) const { return mount + group + "/" + name; }
  // The group itself comes first, and the root last.
  std::vector<CgroupPath> selfAndAncestors() const;
  std::vector<CgroupPath> children() const;
};

// The top of a mounted hierarchy.
struct CgroupRoot {
  CgroupPath path;
  std::string shownAs;  // in /proc/PID/cgroup: empty, unless only a part of the tree is mounted
};

// From the text of a mountinfo: version 1's memory controller, version 2, and then systemd's own.
std::vector<CgroupRoot> cgroupRoots(std::string_view mounts);

// With or without a limit. Nothing if that group has no memory controller.
std::optional<CgroupMemory> readCgroupCharge(const CgroupPath& path);
// Nothing if that group has no limit.
std::optional<CgroupMemory> readCgroupMemory(const CgroupPath& path);

// Of the group and its ancestors, the one with the least room. Nothing if none has a limit.
std::optional<CgroupMemory> tightestCgroup(const CgroupPath& path);
std::optional<CgroupMemory> tightestCgroupOf(pid_t pid);
Gauge tightestTaskLimit(const CgroupPath& path);
Gauge tightestHighLimit(const CgroupPath& path);
Gauge tightestSwapLimit(const CgroupPath& path);

}  // namespace memwalk
