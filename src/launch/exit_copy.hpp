#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launch/check_requests.hpp"
#include "launch/teardown.hpp"
#include "target/live/capture.hpp"
#include "target/target.hpp"

namespace memwalk {

// A process as it ended.
struct ExitCopy {
  std::optional<Target> target;
  std::string whyNoTarget;
  std::optional<std::string> whyNoStacks;  // though they were asked for
  bool awaitedChildren = false;
};

struct CommandOutcome : ExitCopy {
  int status = 0;  // as a shell reports it
};

// Is called with a copy of the command before and after its teardown hooks, or with null if it
// could not be copied.
using TeardownObserver = std::function<void(TeardownStage, const Target*)>;

struct ExitWatch {
  CopyOptions copy;
  bool recordsStacks = false;
  TeardownObserver onTeardown;  // the hooks are asked for only if this is set
  // If set, it is given each descendant as that ends.
  std::function<void(pid_t, ExitCopy)> onChild;
  // If set, and stacks are recorded, the command's annotations for other leak checkers take effect.
  CheckRequestHandler onCheckRequest;
  // Tells which threads are inside an allocator as a process ends. It is needed with `onTeardown`.
  ConsistencyCheck* check = nullptr;
};

// Supervises a command, and copies it as it ends: after its exit handlers or at a fatal signal,
// with every thread's registers.
CommandOutcome runToExit(const std::vector<std::string>& arguments, const ExitWatch& watch);

}  // namespace memwalk
