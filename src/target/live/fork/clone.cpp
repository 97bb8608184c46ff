#include "target/live/fork/clone.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "target/live/calls/sleeper.hpp"
#include "target/live/capture.hpp"
#include "target/live/fork/fork_check.hpp"
#include "target/live/fork/injection.hpp"
#include "target/live/fork/single_stop.hpp"
#include "target/live/outline.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"

namespace memwalk {

namespace {

// If the clone kept sharing the table of descriptors, an execve in the process would leave the
// table to the clone, and with it the process's file locks. Before Linux 5.9 this call fails.
void dropDescriptors(pid_t clone, const Gadgets& gadgets, Address exitStack) {
  const auto stops = [&] {
    siginfo_t change{};
    return waitid(P_PID, clone, &change, WEXITED | WSTOPPED | WNOWAIT | __WALL) == 0 &&
           change.si_code == CLD_TRAPPED;
  };
  const std::optional<Thread> thread = stops() ? glanceAtStoppedThread(clone) : std::nullopt;
  if (!thread ||
      !writeGeneralRegisters(preparedToCall(*thread, gadgets, exitStack, InjectedCall::closeAll())))
    return;
  // Run to the call's entry, and then to its exit.
  if (traceRequest(PTRACE_SYSCALL, clone) && stops() && traceRequest(PTRACE_SYSCALL, clone))
    stops();
}

}  // namespace

std::unique_ptr<Clone> Clone::make(StoppedProcess& process, const Target& target,
                                   const Gadgets& gadgets) {
  std::optional<Injection> injection = Injection::prepare(process, target, gadgets);
  if (!injection) return nullptr;
  const auto result = injection->call(InjectedCall::clone(*target.arch, injection->exitStack()));
  if (!result) return nullptr;
  if (result->value < 0) {
    const int error = static_cast<int>(-result->value);
    refuseFork(target.pid, error == EAGAIN
                               ? "it has reached its limit on processes (ulimit -u, pids.max)"
                               : "the kernel would not clone it: " + errnoText(error));
  }
  MEMWALK_CHECK(result->child > 0);  // or kill() would signal a whole process group
  dropDescriptors(result->child, gadgets, injection->exitStack());
  return std::unique_ptr<Clone>(new Clone(target.pid, injection->thread(), gadgets, result->child,
                                          static_cast<pid_t>(result->value)));
}

Clone::Clone(pid_t parent, pid_t borrowed, const Gadgets& gadgets, pid_t pid, pid_t pidForParent)
    : parent_(parent),
      borrowed_(borrowed),
      gadgets_(gadgets),
      pid_(pid),
      pidForParent_(pidForParent) {
  std::ofstream(procPath(pid_, "oom_score_adj")) << 1000;
}

Clone::~Clone() {
  std::chrono::nanoseconds ignored{};
  if (!removed_) remove(ignored);
}

void Clone::kill() const {
  ::kill(pid_, SIGKILL);
  // If we may trace it but not kill it, it exits by itself once it runs.
  for (int status = 0; waitpid(pid_, &status, __WALL) == pid_ && WIFSTOPPED(status);) {
    traceRequest(PTRACE_CONT, pid_);
  }
}

bool Clone::remove(std::chrono::nanoseconds& paused) {
  using namespace std::chrono_literals;
  constexpr int kMostTries = 50;
  removed_ = true;
  const auto until = std::chrono::steady_clock::now() + 10s;
  const auto timeLeft = [&] { return until - std::chrono::steady_clock::now(); };
  while (!isDead(taskState(pid_)) && timeLeft() > 0s) std::this_thread::sleep_for(1ms);
  for (int tries = 0, errors = 0; tries < kMostTries && errors < 2 && timeLeft() > 0s; ++tries) {
    if (taskState(pid_) != 'Z') break;
    try {
      const Target parent = outlineProcess(parent_, Detail::Maps);
      const std::vector<Sleeper> sleepers = findSleepers(parent_, *parent.arch);
      for (const pid_t thread : findReapers(*parent.arch, sleepers, timeLeft())) {
        if (reapIn(thread, parent, sleepers, paused)) return true;
      }
    } catch (const Error&) {
      ++errors;  // that thread has exited, or the process has, or it runs another program
    }
    std::this_thread::sleep_for(1ms);
  }
  return taskState(pid_) == 'X';
}

// A few threads that can be stopped now without harm. If all are sleepers, the first to wake.
std::vector<pid_t> Clone::findReapers(const Arch& arch, std::span<const Sleeper> sleepers,
                                      std::chrono::nanoseconds patience) const {
  constexpr size_t kMostReapers = 8;
  std::vector<pid_t> threads = numberedEntries(procPath(parent_, "task"));
  std::stable_partition(threads.begin(), threads.end(), [&](pid_t id) { return id == borrowed_; });
  std::vector<pid_t> reapers;
  std::set<pid_t> asleep;
  for (const Sleeper& sleeper : sleepers) asleep.insert(sleeper.thread.id());
  for (const pid_t id : threads) {
    // A thread may have fallen asleep since `sleepers` was listed, so each candidate is checked.
    if (!asleep.contains(id) && !isDead(taskState(id)) && !Sleeper::find(id, arch))
      reapers.push_back(id);
    if (reapers.size() == kMostReapers) break;
  }
  if (!reapers.empty() || sleepers.empty()) return reapers;
  const std::optional<pid_t> woken = awaitWaking(sleepers, patience);
  return woken ? std::vector{*woken} : std::vector<pid_t>();
}

bool Clone::reapIn(pid_t thread, const Target& parent, std::span<const Sleeper> sleepers,
                   std::chrono::nanoseconds& paused) const {
  bool called = false;
  withOneThreadStopped(parent_, thread, sleepers, paused, [&](StoppedProcess& process) {
    std::optional<Injection> injection = Injection::prepare(process, parent, gadgets_);
    called = injection && injection->call(InjectedCall::reap(*parent.arch, pidForParent_));
  });
  return called;
}

}  // namespace memwalk
