#include "target/live/stopped_process.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "target/live/access.hpp"
#include "target/live/calls/call_repair.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/live/tracer_thread.hpp"

namespace memwalk {

using namespace std::chrono_literals;

StoppedProcess::~StoppedProcess() {
  try {
    release();
    interruptWokenGuards();
    awaitStuckThreads();
  } catch (const std::exception&) {
    // The end of the tracer thread releases the rest.
  }
}

void StoppedProcess::stopAll(const std::set<pid_t>& except) {
  leftRunning_ = except;
  // A thread that is still running may start another, so go on until a listing shows none new.
  for (bool changed = true; changed;) {
    changed = false;
    awaitStops();
    for (const pid_t id : numberedEntries(procPath(pid_, "task"))) {
      if (!except.contains(id)) changed = interrupt(id) || changed;
    }
  }
  if (tracees_.empty() && except.empty()) failExited(pid_);
}

void StoppedProcess::stopOne(pid_t thread) {
  interrupt(thread);
  awaitStops();
}

void StoppedProcess::guardTransfers(std::span<const Sleeper> sleepers) {
  if (!isOnTracerThread()) return;  // they would stay traced
  for (const Sleeper& sleeper : sleepers) {
    const pid_t id = sleeper.thread.id();
    if (sleeper.effect.transfer == StopEffect::Transfer::Resumable && !tracees_.contains(id) &&
        traceRequest(PTRACE_SEIZE, id))
      tracees_[id] = {};
  }
}

// A guarded thread that a signal has woken would not stop for it if a thread that is released took
// the signal first. If signals are arriving, the next could do the same during the release, so then
// all guarded threads are stopped.
void StoppedProcess::interruptWokenGuards() {
  const bool anyTakesSignal =
      std::ranges::any_of(tracees_, [](const auto& entry) { return entry.second.signal != 0; });
  for (auto& [id, tracee] : tracees_) {
    if (tracee.thread || tracee.isStopping() || (!anyTakesSignal && taskState(id) != 'R')) continue;
    tracee.interrupted = Clock::now();
    traceRequest(PTRACE_INTERRUPT, id);
  }
}

bool StoppedProcess::interrupt(pid_t id) {
  const auto known = tracees_.find(id);
  if (known != tracees_.end() && (known->second.thread || known->second.isStopping())) return false;
  requireTimeLeft();
  if (known == tracees_.end() && !traceRequest(PTRACE_SEIZE, id)) {
    const int error = errno;
    const char state = taskState(id);
    if (error != ESRCH && !isDead(state)) failAccess(pid_, error);
    return state == 'X';  // it ended under us, perhaps after starting another
  }
  const Clock::time_point now = Clock::now();
  start_ = start_.value_or(now);
  Tracee& tracee = tracees_[id] = {.interrupted = now};
  // A guarded thread may have stopped for a signal.
  if (known != tracees_.end() && (!pollAndRepair(id, tracee) || tracee.thread)) return true;
  // A thread that was seized in an exec now has the first thread's id.
  if (!traceRequest(PTRACE_INTERRUPT, id)) traceRequest(PTRACE_INTERRUPT, pid_);
  return true;
}

void StoppedProcess::awaitStops() {
  const Clock::time_point start = Clock::now();
  for (;;) {
    bool waiting = false;
    for (auto entry = tracees_.begin(); entry != tracees_.end();) {
      auto& [id, tracee] = *entry;
      if (tracee.isStopping()) {
        requireTimeLeft();
        if (!pollAndRepair(id, tracee) || (!tracee.thread && !checkOnSlowThread(id, tracee))) {
          entry = tracees_.erase(entry);
          continue;
        }
      }
      waiting = waiting || (tracee.isStopping() && !tracee.stuck);
      ++entry;
    }
    if (!waiting) return;
    std::this_thread::sleep_for(
        std::clamp<std::chrono::nanoseconds>((Clock::now() - start) / 8, 5us, 250us));
  }
}

// A thread that waits for a disk or for its vfork child stops as soon as it leaves the kernel, so
// the others need not wait for it long.
bool StoppedProcess::checkOnSlowThread(pid_t id, Tracee& tracee) const {
  const auto waited = Clock::now() - tracee.interrupted;
  if (waited < 1ms) return true;
  const char state = taskState(id);
  const auto patience = std::min<std::chrono::nanoseconds>(20ms, longest_ / 4);
  tracee.stuck = tracee.stuck || waited > (state == 'D' ? patience : 5s);
  return !isDead(state);  // the exit of a first thread is not reported while others live
}

bool StoppedProcess::poll(pid_t id, Tracee& tracee) {
  // WNOWAIT leaves a pending signal with the kernel, which delivers it even if we are killed.
  constexpr int kAnyChange = WEXITED | WSTOPPED | WNOHANG | __WALL;
  siginfo_t change{};
  if (waitid(P_PID, id, &change, kAnyChange | WNOWAIT) != 0) return false;
  if (change.si_pid == 0) return true;
  if (change.si_code != CLD_TRAPPED) {
    waitid(P_PID, id, &change, kAnyChange);
    return false;
  }
  const int signal = change.si_status & 0xff;
  const bool isOurStop = change.si_status >> 8 == PTRACE_EVENT_STOP;
  tracee = {.thread = readStoppedThread(id),
            .interrupted = tracee.interrupted,
            .signal = change.si_status < NSIG ? signal : 0,
            .jobStopped = isOurStop && signal != SIGTRAP,
            .stop = change.si_status};
  return true;
}

bool StoppedProcess::pollAndRepair(pid_t id, Tracee& tracee) {
  if (!poll(id, tracee)) return false;
  if (tracee.thread && !tracee.jobStopped)
    tracee.thread = resumeInterruptedCall(std::move(*tracee.thread));
  return true;
}

// A thread has to be waited for, read and resumed, and then competes with us for a processor.
StoppedProcess::Clock::time_point StoppedProcess::releaseTime() const {
  constexpr auto kForEachThread = 45us;
  constexpr auto kForBeingWoken = 6ms;  // two of the scheduler's time slices
  if (!start_) return Clock::time_point::max();
  return *start_ + longest_ - static_cast<int64_t>(tracees_.size()) * kForEachThread -
         std::min<std::chrono::nanoseconds>(kForBeingWoken, longest_ / 3);
}

void StoppedProcess::requireTimeLeft() {
  if (Clock::now() < releaseTime()) return;
  release();
  throw OutOfTime();
}

void StoppedProcess::runBriefly(std::span<const pid_t> threads, std::chrono::microseconds moment) {
  for (const pid_t id : threads) {
    Tracee& tracee = tracees_.at(id);
    traceRequest(PTRACE_CONT, id, tracee.signal);
    tracee = {.interrupted = Clock::now() + moment};
  }
  std::this_thread::sleep_for(moment);
  for (const pid_t id : threads) traceRequest(PTRACE_INTERRUPT, id);
  stopAll(leftRunning_);
}

bool StoppedProcess::restore(const Thread& thread) {
  tracees_.at(thread.id()).thread = thread;
  return writeGeneralRegisters(thread);
}

int StoppedProcess::advance(pid_t thread, __ptrace_request request) {
  constexpr auto kMostTime = 60s;  // copying the page tables of a terabyte takes half of this
  Tracee& tracee = tracees_.at(thread);
  tracee = {.interrupted = tracee.interrupted};
  traceRequest(request, thread);
  for (const auto start = Clock::now(); !tracee.thread;) {
    const auto waited = Clock::now() - start;
    if (!poll(thread, tracee) || (waited > 1ms && isDead(taskState(thread)))) failExited(pid_);
    if (waited > kMostTime) throw Error("thread {} is stuck in the kernel.", thread);
    if (!tracee.thread)
      std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 32, 5us, 1ms));
  }
  return tracee.stop;
}

void StoppedProcess::detach(pid_t id, const Tracee& tracee) {
  if (!tracee.jobStopped && tracee.interrupted != Clock::time_point())
    deductFromCountdown(tracee.thread.value(), Clock::now() - tracee.interrupted);
  traceRequest(PTRACE_DETACH, id, tracee.signal);
}

void StoppedProcess::release() {
  if (!start_) return;
  interruptWokenGuards();
  // Threads that will run at once are released last, as they would take the processor from us.
  for (const bool awakeToo : {false, true}) {
    for (auto entry = tracees_.begin(); entry != tracees_.end();) {
      auto& [id, tracee] = *entry;
      const bool isGone = tracee.isStopping() && !tracee.stuck && !pollAndRepair(id, tracee);
      const bool leaves = tracee.thread && (awakeToo || tracee.thread->isBlocked());
      if (leaves) detach(id, tracee);
      entry = isGone || leaves ? tracees_.erase(entry) : std::next(entry);
    }
  }
  paused_ += Clock::now() - *std::exchange(start_, std::nullopt);
}

std::vector<Thread> StoppedProcess::releaseAnyStopped() {
  std::vector<Thread> released;
  for (auto entry = tracees_.begin(); entry != tracees_.end();) {
    auto& [id, tracee] = *entry;
    const bool isGone = !pollAndRepair(id, tracee);
    if (tracee.thread) {
      traceRequest(PTRACE_DETACH, id, tracee.signal);
      released.push_back(*tracee.thread);
    }
    entry = isGone || tracee.thread ? tracees_.erase(entry) : std::next(entry);
  }
  return released;
}

std::vector<Thread> StoppedProcess::awaitStuckThreads() {
  std::vector<Thread> stopped;
  const auto isWorthWaiting = [](const auto& entry) {
    if (!entry.second.isStopping()) return false;
    const char state = taskState(entry.first);
    return !isDead(state) && Clock::now() - entry.second.interrupted < (state == 'D' ? 250ms : 5s);
  };
  for (;; std::this_thread::sleep_for(100us)) {
    std::ranges::move(releaseAnyStopped(), std::back_inserter(stopped));
    if (std::ranges::none_of(tracees_, isWorthWaiting)) return stopped;
  }
}

std::vector<Thread> StoppedProcess::threads() const {
  std::vector<Thread> stopped;
  for (const auto& [id, tracee] : tracees_) {
    if (tracee.thread) stopped.push_back(*tracee.thread);
  }
  return stopped;
}

std::vector<pid_t> StoppedProcess::stuckThreads() const {
  std::vector<pid_t> stuck;
  for (const auto& [id, tracee] : tracees_) {
    if (tracee.isStopping()) stuck.push_back(id);
  }
  return stuck;
}

bool StoppedProcess::isJobStopped() const {
  return std::any_of(tracees_.begin(), tracees_.end(),
                     [](const auto& entry) { return entry.second.jobStopped; });
}

void StoppedProcess::requireAlive() const {
  for (const auto& [id, tracee] : tracees_) {
    if (!tracee.thread) continue;
    if (!glanceAtStoppedThread(id)) failExited(pid_);
    return;
  }
}

}  // namespace memwalk
