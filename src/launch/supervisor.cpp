#include "launch/supervisor.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <set>
#include <utility>

#include "base/parallel.hpp"
#include "base/progress.hpp"
#include "launch/child.hpp"
#include "launch/signal_relay.hpp"
#include "launch/timed_wait.hpp"
#include "launch/wait_keeper.hpp"
#include "target/live/access.hpp"
#include "target/live/calls/sandbox.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"

namespace memwalk {
namespace {

std::atomic<bool> waitAbandoned = false;

// The command has ended. A user who interrupts the wait for its daemons still gets the report.
void awaitDescendants() {
  Progress::begin("waiting for the command's children; Ctrl-C ends them");
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { waitAbandoned = true; };
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaction(signal, &action, nullptr);
}

class Supervisor {
 public:
  Supervisor(pid_t command, Watcher& watcher)
      : command_(command), watcher_(watcher), relay_(command) {}

  int run() {
    std::optional<int> result;
    while (!result || (watcher_.followsChildren() && !waitAbandoned)) {
      int status = 0;
      const pid_t id = held_.empty() ? awaitChange(status) : awaitChangeWhileHolding(status);
      if (id < 0 && errno == EINTR) continue;
      if (id < 0 && result) break;
      if (id < 0) throw Error("lost track of the command: {}.", errnoText(errno));
      if (WIFSTOPPED(status)) {
        onStop(id, status);
        continue;
      }
      if (id == command_ && !result) {
        result = shellStatus(status);
        relay_.reset();
        if (watcher_.followsChildren()) awaitDescendants();
      }
      keeper_.onGone(id);
      watcher_.onGone(id, status);
    }
    return *result;
  }

 private:
  // Calls for memory come in bursts, and being woken would cost more than the call does.
  pid_t awaitChange(int& status) {
    const auto nextTick = keeper_.tick();
    // waitpid prefers the newest threads, so in a storm of signals the others would starve.
    lastPolled_ = keeper_.threadAfter(lastPolled_);
    if (lastPolled_ != 0 && waitpid(lastPolled_, &status, __WALL | WNOHANG) > 0) return lastPolled_;
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (spins_ && wasTrap_ && std::chrono::steady_clock::now() < until) {
      if (const pid_t id = waitpid(-1, &status, __WALL | WNOHANG); id != 0) return id;
      sched_yield();
    }
    return wait_.until(nextTick, status);
  }

  // A thread whose signal was for the watcher goes on after those that the watcher interrupted. If
  // it ended the process first, we could take the last stop of one of them for that interruption.
  pid_t awaitChangeWhileHolding(int& status) {
    if (const pid_t id = waitpid(-1, &status, __WALL | WNOHANG); id != 0) {
      held_.erase(id);
      return id;
    }
    for (const pid_t id : std::exchange(held_, {})) resume(id);
    return awaitChange(status);
  }

  void onStop(pid_t id, int status) {
    int deliver = 0;
    wasTrap_ = status >> 16 == PTRACE_EVENT_SECCOMP ||
               (WSTOPSIG(status) == kSyscallStop && !keeper_.follows(id));
    switch (status >> 16) {
      case 0:
        if (WSTOPSIG(status) == kSyscallStop) {
          onSyscallStop(id);
        } else if (admitSignal(id)) {
          deliver = WSTOPSIG(status);
        }
        break;
      case PTRACE_EVENT_SECCOMP:
        return void(traceRequest(watcher_.onTrap(id) ? PTRACE_SYSCALL : PTRACE_CONT, id));
      case PTRACE_EVENT_STOP: return onJobControl(id, WSTOPSIG(status) != SIGTRAP);
      case PTRACE_EVENT_EXEC:
        keeper_.onExec(id);
        watcher_.onExec(id);
        break;
      case PTRACE_EVENT_EXIT: watcher_.onThreadExit(id); break;
      default: break;
    }
    if (!held_.contains(id)) resume(id, deliver);
  }

  void onSyscallStop(pid_t id) {
    keeper_.follows(id) ? keeper_.onSyscallStop(id) : watcher_.onReturn(id);
    if (watcher_.followsCallsOf(id) && watcher_.onCallStop(id)) held_.insert(id);
  }

  void resume(pid_t id, int signal = 0) const {
    const bool stopsAtCalls = keeper_.follows(id) || watcher_.followsCallsOf(id);
    traceRequest(stopsAtCalls ? PTRACE_SYSCALL : PTRACE_CONT, id, signal);
  }

  bool admitSignal(pid_t id) {
    siginfo_t signal{};
    if (!traceRequest(PTRACE_GETSIGINFO, id, reinterpret_cast<uintptr_t>(&signal))) return true;
    const bool isForWatcher = watcher_.takesSignal(id, signal);
    if (isForWatcher) held_.insert(id);
    if (isForWatcher || (isOfCommand(id) && !relay_->admit(signal))) {
      keeper_.onInterruption(id);
      return false;
    }
    keeper_.onSignal(id, signal.si_signo);
    watcher_.onSignal(id, signal);
    return true;
  }

  // A new task starts here too, and clone also makes processes.
  void onJobControl(pid_t id, bool isStopped) {
    const bool ofCommand = isOfCommand(id);
    if (!ofCommand && !watcher_.followsChildren()) return void(traceRequest(PTRACE_DETACH, id));
    keeper_.onInterruption(id);
    isStopped ? void(traceRequest(PTRACE_LISTEN, id)) : resume(id);
    if (ofCommand) isStopped ? SignalRelay::onCommandStopped() : SignalRelay::onCommandRunning();
  }

  bool isOfCommand(pid_t id) const {
    return relay_ && access(procPath(command_, fmt::format("task/{}", id)).c_str(), F_OK) == 0;
  }

  pid_t command_;
  Watcher& watcher_;
  bool spins_ = watcher_.trapsCalls() && workerCount() > 1;
  bool wasTrap_ = false;  // the last stop
  std::set<pid_t> held_;
  pid_t lastPolled_ = 0;
  WaitKeeper keeper_;
  TimedWait wait_;
  std::optional<SignalRelay> relay_;  // while the command lives
};

}  // namespace

std::optional<int> readNotice(pid_t process, const siginfo_t& signal) {
  if (signal.si_signo != SIGURG || signal.si_code != SI_QUEUE || signal.si_pid != process)
    return std::nullopt;
  return signal.si_value.sival_int;
}

int shellStatus(int waitStatus) {
  return WIFEXITED(waitStatus) ? WEXITSTATUS(waitStatus) : 128 + WTERMSIG(waitStatus);
}

int supervise(const std::vector<std::string>& arguments, Watcher& watcher) {
  Child child(arguments, [&] { return watcher.prepareChild(); });
  uintptr_t events =
      PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
  if (watcher.followsChildren()) events |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
  if (watcher.trapsCalls()) events |= PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
  if (watcher.trapsCalls()) expectOurFilterInCommands();
  if (!traceRequest(PTRACE_SEIZE, child.pid(), events)) failAccess(child.pid(), errno);
  Supervisor supervisor(child.pid(), watcher);
  watcher.onStart(child.pid());
  child.start();
  const int status = supervisor.run();
  child.requireStarted();
  return status;
}

}  // namespace memwalk
