#include "launch/exit_copy.hpp"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <set>
#include <thread>

#include "launch/last_stop.hpp"
#include "launch/preload.hpp"
#include "launch/supervisor.hpp"
#include "launch/traced_copy.hpp"
#include "target/live/accounts/accounts.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

// Follows the threads of one process to its end.
class ExitCopier final : public Watcher {
 public:
  ExitCopier(pid_t pid, const ExitWatch& watch, TeardownObserver observer)
      : options_(watch.copy), check_(watch.check), observer_(std::move(observer)), pid_(pid) {}

  ExitCopy& outcome() { return outcome_; }
  bool isExamined() const { return examined_; }
  // Whether the process has a program and memory of its own yet.
  bool hasStarted() const { return started_; }
  void onFork() { started_ = true; }

  void onGone(pid_t id, int /*status*/) override { passedExit_.erase(id); }

  void onExec(pid_t process) override {
    if (observer_) requestTeardown(process);
    started_ = true;
    killed_.clear();
    passedExit_.clear();
    stopper_ = 0;
    leftStopped_.clear();
    deliveries_.clear();
  }

  void onSignal(pid_t id, const siginfo_t& signal) override {
    SignalOrigin origin{signal.si_code};
    if (origin.isFromKernel()) {
      origin.address = {reinterpret_cast<uintptr_t>(signal.si_addr)};
    } else {
      origin.sender = signal.si_pid;
    }
    deliveries_[signal.si_signo] = {id, origin};
  }

  bool onCallStop(pid_t id) override {
    // A seccomp filter can refuse exit_group, and then the process goes on.
    if (id == stopper_) {
      for (const pid_t other : std::exchange(leftStopped_, {})) traceRequest(PTRACE_CONT, other);
    }
    const std::optional<Thread> thread = glanceAtStoppedThread(id);
    if (!thread || thread->syscall() != thread->arch().syscalls.exitGroup || stopper_ != 0 ||
        check_ == nullptr) {
      return false;
    }
    stopper_ = id;
    leftStopped_ = stopOutsideAllocators(pid_, *thread, *check_);
    return true;
  }

  bool takesSignal(pid_t id, const siginfo_t& signal) override {
    const std::optional<TeardownStage> stage = readTeardownNotice(pid_, signal);
    if (!stage || !observer_) return false;
    const std::optional<Target> target = tryToCopy(id);
    observer_(*stage, target ? &*target : nullptr);
    return true;
  }

  void onThreadExit(pid_t id) override {
    passedExit_.insert(id);
    const std::optional<Thread> thread = readStoppedThread(id);
    unsigned long status = 0;
    if (examined_ || !started_ || !thread ||
        !traceRequest(PTRACE_GETEVENTMSG, id, reinterpret_cast<uintptr_t>(&status))) {
      return;
    }
    const Arch::Syscalls& calls = thread->arch().syscalls;
    const bool leavesAlone = thread->syscall() == calls.exit;
    if (!leavesAlone) killed_.push_back(*thread);
    // A thread that is killed with no signal may be making way for another's execve, which would
    // wait for it for ever if we held it here.
    const bool endsProcess = thread->syscall() == calls.exitGroup || WIFSIGNALED(status);
    if (endsProcess || (leavesAlone && threadsYetToExit().empty()))
      examine(id, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }

  // Whatever prevents this is reported if it also prevents the copy at the end.
  std::optional<Target> tryToCopy(pid_t held) const {
    try {
      const std::optional<Thread> thread = readStoppedThread(held);
      return thread ? std::optional(copyTracedProcess(*thread, options_)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

 private:
  struct Delivery {
    pid_t thread;
    std::optional<SignalOrigin> origin;
  };

  std::vector<pid_t> threadsYetToExit() const {
    std::vector<pid_t> threads = numberedEntries(procPath(pid_, "task"));
    std::erase_if(threads,
                  [&](pid_t id) { return passedExit_.contains(id) || isDead(taskState(id)); });
    return threads;
  }

  // The other threads have been sent SIGKILL. Each stops once more on its way out.
  void collectKilledThreads(Target& target) {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 5s;
    for (std::vector<pid_t> rest; !(rest = threadsYetToExit()).empty();) {
      if (std::chrono::steady_clock::now() > deadline) {
        target.missingThreads = fmt::format("Thread {} did not stop", rest.front());
        return;
      }
      for (const pid_t id : rest) {
        int status = 0;
        if (waitpid(id, &status, __WALL | WNOHANG) == id && WIFSTOPPED(status))
          onLastStop(id, status);
      }
      std::this_thread::sleep_for(50us);
    }
  }

  void onLastStop(pid_t id, int status) {
    if (status >> 16 == PTRACE_EVENT_EXIT) {
      passedExit_.insert(id);
      if (std::optional<Thread> thread = readStoppedThread(id))
        killed_.push_back(std::move(*thread));
    }
    traceRequest(PTRACE_CONT, id);
  }

  // `held` is stopped on its way out, which keeps the memory there.
  void examine(pid_t held, int fatalSignal) {
    examined_ = true;
    outcome_.awaitedChildren = readStatField(pid_, StatField::ChildrensMinorFaults) > 0U;
    try {
      Target target{.source = Target::Source::Command, .pid = pid_};
      collectKilledThreads(target);
      target.threads = std::move(killed_);
      target.fatalSignal = fatalSignal;
      // As in a core, the thread that took the signal comes first. SIGKILL has no such thread.
      const Delivery& fatal = deliveries_.try_emplace(fatalSignal, Delivery{pid_}).first->second;
      if (fatalSignal != 0) {
        target.signalOrigin = fatal.origin;
        std::stable_partition(target.threads.begin(), target.threads.end(),
                              [&](const Thread& thread) { return thread.id() == fatal.thread; });
      }
      describeStoppedProcess(held, options_.detail, target);
      // The process will have ended by the time that its files are wanted.
      target.openFile = [](const Region& region) { return openInRoot("/", region.name); };
      if (options_.detail == Detail::Smaps) {
        addLimits(held, target);
        addAccounts(held, target);
      }
      ImageCopier copier(expectedCopyBytes(held, options_), options_);
      copier.copy(held, target);
      ImageCopier::assemble(held, {&copier, 1}, target);
      outcome_.target = std::move(target);
    } catch (const Error& error) {
      outcome_.whyNoTarget = error.what();
    }
  }

  const CopyOptions& options_;
  ConsistencyCheck* check_;
  TeardownObserver observer_;
  pid_t pid_;
  ExitCopy outcome_{.whyNoTarget = "the command was killed before it could be examined."};
  bool started_ = false;
  bool examined_ = false;
  std::set<pid_t> passedExit_;
  std::map<int, Delivery> deliveries_;  // the latest of each signal
  pid_t stopper_ = 0;                   // the thread at whose exit_group the others were stopped
  std::vector<pid_t> leftStopped_;
  std::vector<Thread> killed_;  // threads that the end of the process took, as they were then
};

// As a child of vfork does until it calls execve.
bool sharesParentsMemory(pid_t process) {
  const uint64_t parent = ProcFields::statusOf(process).number("PPid").value_or(0);
  return syscall(SYS_kcmp, process, parent, KCMP_VM, 0, 0) == 0;
}

// Has an ExitCopier for the command, and one for each descendant if those are wanted.
class ProcessTreeCopier final : public Watcher {
 public:
  explicit ProcessTreeCopier(const ExitWatch& watch) : watch_(watch) {
    if (watch.recordsStacks || watch.onTeardown) preload_.emplace(servesAnnotations());
  }

  ExitCopy& outcome() { return command_->outcome(); }

  bool followsChildren() const override { return static_cast<bool>(watch_.onChild); }
  void onStart(pid_t command) override {
    command_.emplace(command, watch_, watch_.onTeardown);
    commandPid_ = command;
  }

  void onExec(pid_t process) override {
    ExitCopier& copier = copierOf(process);
    copier.onExec(process);
    exiting_.erase(process);
    if (watch_.recordsStacks) {
      copier.outcome().whyNoStacks = preload_->injectRecorder(process);
      if (servesAnnotations() && !copier.outcome().whyNoStacks) announceLsanHooks(process);
    } else if (preload_) {
      preload_->injectForLeakCheck(process);
    }
  }

  void onSignal(pid_t id, const siginfo_t& signal) override {
    copierOf(processOf(id)).onSignal(id, signal);
  }

  bool followsCallsOf(pid_t id) const override { return exiting_.contains(id); }
  bool onCallStop(pid_t id) override { return copierOf(processOf(id)).onCallStop(id); }

  bool takesSignal(pid_t id, const siginfo_t& signal) override {
    if (isExitNotice(processOf(id), signal)) {
      exiting_.insert(id);
      return true;
    }
    if (servesAnnotations() && isCheckNotice(processOf(id), signal)) {
      if (std::optional<Target> target = copierOf(processOf(id)).tryToCopy(id))
        answerCheckRequest(id, std::move(*target), watch_.onCheckRequest);
      return true;
    }
    return readTeardownNotice(processOf(id), signal) &&
           copierOf(processOf(id)).takesSignal(id, signal);
  }

  void onThreadExit(pid_t id) override {
    const pid_t process = processOf(id);
    ExitCopier& copier = copierOf(process);
    if (copier.isExamined()) return;
    copier.onThreadExit(id);
    if (process != commandPid_ && copier.isExamined())
      watch_.onChild(process, std::move(copier.outcome()));
  }

  void onGone(pid_t id, int status) override {
    exiting_.erase(id);
    command_->onGone(id, status);
    for (auto& [process, copier] : children_) copier.onGone(id, status);
    auto child = children_.extract(id);
    if (child && child.mapped().hasStarted() && !child.mapped().isExamined())
      watch_.onChild(id, {.whyNoTarget = "it was killed first."});
  }

 private:
  bool servesAnnotations() const { return watch_.recordsStacks && watch_.onCheckRequest; }

  pid_t processOf(pid_t thread) const {
    if (!followsChildren()) return commandPid_;
    return static_cast<pid_t>(ProcFields::statusOf(thread).number("Tgid").value_or(thread));
  }

  ExitCopier& copierOf(pid_t process) {
    if (process == commandPid_) return *command_;
    // A child's hooks run so that what they free is no leak. Nobody measures them.
    const TeardownObserver ignore = [](TeardownStage /*stage*/, const Target* /*target*/) {};
    const auto [child, isNew] =
        children_.try_emplace(process, process, watch_, watch_.onTeardown ? ignore : nullptr);
    if (isNew && !sharesParentsMemory(process)) child->second.onFork();
    return child->second;
  }

  const ExitWatch& watch_;
  std::optional<Preload> preload_;
  pid_t commandPid_ = 0;
  std::optional<ExitCopier> command_;
  std::map<pid_t, ExitCopier> children_;
  std::set<pid_t> exiting_;  // threads that have said that they are about to end their process
};

}  // namespace

CommandOutcome runToExit(const std::vector<std::string>& arguments, const ExitWatch& watch) {
  ProcessTreeCopier copier(watch);
  const int status = supervise(arguments, copier);
  return {std::move(copier.outcome()), status};
}

}  // namespace memwalk
