#include "target/live/capture.hpp"

#include <unistd.h>

#include <thread>

#include "base/progress.hpp"
#include "target/live/capture_attempt.hpp"
#include "target/live/exec_retry.hpp"
#include "target/live/fork/fork_check.hpp"
#include "target/live/fork/seccomp_check.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

Target attemptUntilAccepted(pid_t pid, const CopyOptions& options, const PauseOptions& pause,
                            ConsistencyCheck& check, std::chrono::nanoseconds& paused) {
  constexpr int kMostAttempts = 5;
  for (int number = 1;; ++number) {
    Progress::begin("copying the process's memory");
    CaptureAttempt attempt(pid, options, pause, check, paused);
    Target target = attempt.run();
    if (check.accepts(target) || attempt.isLast() || number == kMostAttempts) return target;
    std::this_thread::sleep_for(std::chrono::milliseconds(2 * number));
  }
}

}  // namespace

void requireForkable(const Target& outline) {
  std::chrono::nanoseconds unreported{};
  prepareFork(outline, unreported);
}

Gadgets prepareFork(const Target& outline, std::chrono::nanoseconds& paused) {
  const pid_t task = requireLivingThread(outline.pid);
  requireHarmlessFork(outline, EventDescriptors::find(task));
  const Gadgets gadgets = Gadgets::find(task, outline);
  requireSeccompAllowsFork(outline, gadgets, paused);
  return gadgets;
}

pid_t requireProcess(pid_t pid) {
  const ProcFields status = ProcFields::statusOf(pid);
  if (status.empty()) throw Error("no process has pid {}.", pid);
  pid = static_cast<pid_t>(status.number("Tgid").value_or(pid));
  if (pid == getpid()) throw Error("pid {} is memwalk itself.", pid);
  if (!livingThread(pid)) {
    throw Error(
        "pid {} is a zombie: it has exited, and its memory is gone. Its parent (pid {}) "
        "has yet to wait for it.",
        pid, status.text("PPid"));
  }
  // Older kernels lack the Kthread field. In a container, pid 2 is an ordinary process, and its
  // child shows no memory either once that child's first thread has exited.
  if (status.number("Kthread") == 1U || (pid != 1 && status.number("PPid") == 2U &&
                                         !status.number("VmSize") && !isDead(taskState(pid)))) {
    throw Error("pid {} is a kernel thread, which has no memory of its own.", pid);
  }
  return pid;
}

Target captureProcess(pid_t pid, const CopyOptions& options, const PauseOptions& pause,
                      ConsistencyCheck& check) {
  pid = requireProcess(pid);
  std::chrono::nanoseconds paused{};
  Target target;
  retryAcrossExec(pid, [&] { target = attemptUntilAccepted(pid, options, pause, check, paused); });
  return target;
}

}  // namespace memwalk
