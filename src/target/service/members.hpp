#pragma once

#include <sys/types.h>

#include <string>
#include <variant>
#include <vector>

#include "target/live/cgroup.hpp"

namespace memwalk {

// One process. A later one that is given the same pid has another start time.
struct ProcessIdentity {
  pid_t pid = 0;
  std::optional<uint64_t> startTime;

  static ProcessIdentity of(pid_t pid);
  bool isRunning() const;
};

struct ProcessTree {
  ProcessIdentity root;
};

struct ProcessName {
  std::string name;
};

// A way to choose processes. A cgroup includes those below it.
using MemberSelector = std::variant<ProcessIdentity, ProcessTree, ProcessName, CgroupPath>;

struct Member {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string program;
  uint64_t residentBytes = 0;  // the kernel's running count, which anyone may read
};

struct Members {
  std::vector<Member> running;  // the largest first
  std::vector<pid_t> exited;    // of those that were chosen by pid
  uint64_t hidden = 0;          // those of a cgroup that are outside our pid namespace
};

// The processes that any of `selectors` chooses now, less memwalk, zombies and kernel threads.
Members findMembers(const std::vector<MemberSelector>& selectors);

// False for a kernel thread, and for a process that has exited or is well into exiting.
bool hasMemory(pid_t pid);

}  // namespace memwalk
