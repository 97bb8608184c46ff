#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

#include "target/live/cgroup.hpp"

namespace memwalk {

// Finds a cgroup by what a user knows of it. Each function tries the hierarchies in turn, and
// throws Error if there is no such group or more than one.
class CgroupFinder {
 public:
  // From the text of a mountinfo.
  explicit CgroupFinder(std::string_view mounts) : roots_(cgroupRoots(mounts)) {}
  static CgroupFinder ofOwnMounts();

  // As /proc/PID/cgroup shows it, or the group's directory.
  CgroupPath byPath(std::string_view path) const;
  // Of systemd. A name with no suffix is a service's.
  CgroupPath byUnit(std::string_view name) const;
  // The whole id, or its start.
  CgroupPath byContainer(std::string_view id) const;

 private:
  std::vector<CgroupRoot> roots_;
};

// The length of the ids that container tools print.
inline constexpr size_t kShortIdDigits = 12;
// Whether it is at least that long, and all hexadecimal.
bool looksLikeContainerId(std::string_view word);

// Those of the groups below it too. One that is outside our pid namespace is listed as 0.
std::vector<pid_t> listCgroupProcesses(const CgroupPath& group);

// How many processes the OOM killer has killed in it or below it, if the kernel says.
std::optional<uint64_t> countOomKills(const CgroupPath& group);

}  // namespace memwalk
