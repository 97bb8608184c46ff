#include "launch/teardown.hpp"

#include "launch/startup_stack.hpp"
#include "launch/supervisor.hpp"
#include "layout/teardown.h"
#include "target/live/tracee.hpp"

namespace memwalk {

void requestTeardown(pid_t process) {
  if (std::optional<Thread> thread = glanceAtStoppedThread(process))
    StartupStack(std::move(*thread)).addAuxiliaryEntry(MEMWALK_AT_TEARDOWN, process);
}

std::optional<TeardownStage> readTeardownNotice(pid_t process, const siginfo_t& signal) {
  const std::optional<int> notice = readNotice(process, signal);
  if (!notice) return std::nullopt;
  switch (*notice) {
    case MEMWALK_TEARDOWN_BEGINS: return TeardownStage::Begins;
    case MEMWALK_TEARDOWN_ENDS: return TeardownStage::Ends;
    default: return std::nullopt;
  }
}

}  // namespace memwalk
