#pragma once

#include <linux/close_range.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <string_view>

#include "base/address.hpp"
#include "target/arch.hpp"

namespace memwalk {

// The system calls that --fork has a process or its clone make.
struct InjectedCall {
  std::string_view name;
  int64_t number;
  std::array<uint64_t, 6> arguments{};

  // With no exit signal, the process gets no SIGCHLD and its own wait() does not see the clone.
  // With no copy of the descriptors, a socket that it closes meanwhile is really closed.
  static InjectedCall clone(const Arch& arch, Address stack) {
    return {"clone", arch.syscalls.clone, {CLONE_FILES, stack.value}};
  }
  // Its number is the same everywhere.
  static InjectedCall closeAll() {
    return {"close_range", SYS_close_range, {0, UINT32_MAX, CLOSE_RANGE_UNSHARE}};
  }
  static InjectedCall reap(const Arch& arch, pid_t child) {
    return {"wait4", arch.syscalls.wait4, {static_cast<uint64_t>(child), 0, __WALL | WNOHANG}};
  }
  static InjectedCall exit(const Arch& arch) { return {"exit", arch.syscalls.exit}; }
};

}  // namespace memwalk
