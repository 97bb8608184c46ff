#include "questions/why/failure_watch.hpp"

#include <cstdlib>

#include "launch/call_trap.hpp"
#include "launch/jit_agents.hpp"
#include "launch/supervisor.hpp"
#include "questions/why/deaths.hpp"
#include "questions/why/failure_log.hpp"
#include "questions/why/failure_recorder.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/read_limits.hpp"
#include "target/live/tracee.hpp"

namespace memwalk {
namespace {

bool isMono(pid_t process) {
  const std::string program = readLink(procPath(process, "exe")).value_or("");
  const std::string_view name = baseName(program);
  return name == "mono" || name == "mono-boehm" || name == "mono-sgen";
}

class FailureWatcher final : public Watcher {
 public:
  FailureWatcher(const std::string& program, WatchOptions options)
      : options_(std::move(options)),
        target_{.program = std::string(baseName(program)),
                .arch = std::string(nativeArch(8).name),
                .source = TargetKind::Command},
        recorder_(options_, preload_, log_) {}

  bool trapsCalls() const override { return true; }

  int prepareChild() override {
    // LeakSanitizer would trace the program, which we already do.
    const char* const given = std::getenv("LSAN_OPTIONS");
    setenv(
        "LSAN_OPTIONS",
        fmt::format("{}detect_leaks=0", given != nullptr ? given + std::string(":") : "").c_str(),
        1);
    return installCallTrap();
  }

  void onStart(pid_t command) override {
    target_.pid = command;
    oom_.watch(CgroupPath::of(command));
  }

  void onExec(pid_t process) override {
    if (isMono(process)) recordMono(process);
    preload_.inject(process);
    oom_.watch(CgroupPath::of(process));

    const std::optional<Thread> thread = glanceAtStoppedThread(process);
    if (!thread || static_cast<uint64_t>(process) != target_.pid) return;
    target_ = {target_.pid, programName(process), std::string(thread->arch().name),
               TargetKind::Command};
  }

  bool onTrap(pid_t id) override {
    const std::optional<KernelCall::Kind> call = threads_[id].call = readTrap(id);
    return call && !(call == KernelCall::Kind::Brk && lowersBreak(id));
  }

  void onReturn(pid_t id) override {
    ThreadState& state = threads_[id];
    const std::optional<Thread> thread = glanceAtStoppedThread(id);
    if (!thread || !state.call) return;
    if (state.call == KernelCall::Kind::Brk)
      lastBreak_ = {id, thread->generalRegister(thread->arch().registers.syscallResult)};
    const auto refusal = readRefusal(*thread, *state.call);
    if (const auto* call = std::get_if<KernelCall>(&refusal))
      return recorder_.onRefusal(*thread, *call);
    if (const auto* notice = std::get_if<NullNotice>(&refusal))
      return recorder_.onNull(*thread, *notice);
    recorder_.onGranted(id, *state.call);
  }

  void onSignal(pid_t id, const siginfo_t& signal) override {
    const std::optional<Thread> thread =
        signal.si_signo == SIGSEGV ? glanceAtStoppedThread(id) : std::nullopt;
    if (thread && mayBeStackOverflow(signal, *thread))
      recorder_.onFault(*thread, {reinterpret_cast<uintptr_t>(signal.si_addr)});
  }

  void onThreadExit(pid_t id) override {
    unsigned long status = 0;
    if (!traceRequest(PTRACE_GETEVENTMSG, id, reinterpret_cast<uintptr_t>(&status)) ||
        status != SIGKILL)
      return;
    if (processOf(id) != id) return;
    // Once the process is gone, its cgroup may be removed.
    threads_[id].killed = {ProcFields::statusOf(id).number("VmHWM"), programName(id),
                           oom_.takeKill(CgroupPath::of(id))};
  }

  void onGone(pid_t id, int status) override {
    reportOomKill(id, threads_[id].killed);
    recorder_.forget(id);
    log_.onProcessEnded(id, shellStatus(status));
    threads_.erase(id);
  }

  WatchedRun finish(int status) const {
    WatchedRun run{.report = {{.target = target_}}};
    run.report.status = status;
    log_.fill(run.report);
    if (const Failure* decisive = log_.decisive()) run.copy = decisive->copy;
    return run;
  }

 private:
  // What is read of a process that got SIGKILL, before it is gone.
  struct KilledProcess {
    std::optional<uint64_t> peakResident;
    std::string program;
    std::optional<OomKill> kill;
  };

  struct ThreadState {
    std::optional<KernelCall::Kind> call;  // the system call that it is in
    KilledProcess killed;
  };

  void recordMono(pid_t process) {
    try {
      if (options_.jitLog.empty()) options_.jitLog = agents_.emplace().logPath();
    } catch (const Error&) {
      // Then its JIT methods have no names.
    }
    if (agents_) agents_->injectIntoMono(process);
  }

  // Half of malloc's brk calls lower the break. That cannot fail, so they need no stop on return.
  bool lowersBreak(pid_t id) {
    const std::optional<Thread> thread = glanceAtStoppedThread(id);
    const uint64_t wanted =
        thread ? thread->generalRegister(thread->arch().syscalls.arguments[0]) : 0;
    const bool lowers = lastBreak_.first == id && wanted != 0 && wanted <= lastBreak_.second;
    lastBreak_ = {lowers ? id : 0, wanted};
    return lowers;
  }

  void reportOomKill(pid_t pid, const KilledProcess& killed) {
    if (!killed.kill) return;
    Limits machine;
    readMachineLimits("/proc", false, machine);
    Failure found{.report = describeOomKill(*killed.kill, machine, killed.peakResident),
                  .diagnosis = {Cause::OomKill}};
    found.report.pid = found.report.thread = pid;
    found.report.program = killed.program;
    found.limits = {*found.report.limit};
    log_.add({static_cast<uint64_t>(pid), "oom-kill", 0, 0, {}, {}}, std::move(found));
  }

  WatchOptions options_;
  std::optional<JitAgents> agents_;
  Preload preload_;
  TargetInfo target_;
  FailureLog log_;
  FailureRecorder recorder_;
  std::map<pid_t, ThreadState> threads_;
  OomKillTracker oom_;
  std::pair<pid_t, uint64_t> lastBreak_;  // the process that last set its break, and the address
};

}  // namespace

WatchedRun watchForFailures(const std::vector<std::string>& command, const WatchOptions& options) {
  FailureWatcher watcher(command.front(), options);
  return watcher.finish(supervise(command, watcher));
}

}  // namespace memwalk
