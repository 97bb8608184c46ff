#include "launch/wait_keeper.hpp"

#include "base/text.hpp"
#include "target/live/calls/call_repair.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/live/tracee_memory.hpp"

namespace memwalk {
namespace {

bool hasHandler(pid_t thread, int signal) {
  const auto caught = parseNumber(ProcFields::statusOf(thread).text("SigCgt"), 16);
  return (caught.value_or(0) >> (signal - 1) & 1) != 0;
}

std::optional<StopEffect> effectOnCallOf(const Thread& thread) {
  const TraceeMemory memory(thread);
  const std::optional<BlockingCall> call = BlockingCall::of(thread, memory);
  return call ? std::optional(effectOfStop(*call, thread.id(), memory)) : std::nullopt;
}

}  // namespace

void WaitKeeper::onExec(pid_t thread) {
  threads_.erase(thread);
  if (const std::optional<Thread> stopped = glanceAtStoppedThread(thread))
    threads_[thread].arch = &stopped->arch();
}

void WaitKeeper::onInterruption(pid_t thread) {
  if (const std::optional<Thread> stopped = glanceAtStoppedThread(thread)) resume(*stopped);
}

void WaitKeeper::onSignal(pid_t thread, int signal) {
  const std::optional<Thread> stopped = glanceAtStoppedThread(thread);
  if (!stopped || !stopped->syscall()) return;
  if (!hasHandler(thread, signal)) return resume(*stopped);
  if (follows(thread)) threads_[thread].restarted.reset();
}

void WaitKeeper::onSyscallStop(pid_t thread) {
  std::optional<RestartedWait>& wait = threads_.at(thread).restarted;
  const std::optional<Thread> stopped = glanceAtStoppedThread(thread);
  if (!stopped || stopped->stackPointer() != wait->stackPointer) return wait.reset();
  if (!std::exchange(wait->isUnderWay, !wait->isUnderWay)) return;
  if (!stopped->isBlocked() && Clock::now() >= wait->due) return wait.reset();
  resume(*stopped);
  // The kernel restarts a call only on its way through the code for signals.
  if (wait) traceRequest(PTRACE_INTERRUPT, thread);
}

bool WaitKeeper::follows(pid_t thread) const {
  const auto found = threads_.find(thread);
  return found != threads_.end() && found->second.restarted;
}

pid_t WaitKeeper::threadAfter(pid_t thread) const {
  const auto next = threads_.upper_bound(thread);
  return next != threads_.end() ? next->first : 0;
}

void WaitKeeper::resume(const Thread& stopped) {
  Watched& watched = threads_[stopped.id()];
  watched.arch = &stopped.arch();
  std::optional<RestartedWait>& wait = watched.restarted;
  Thread thread = resumeInterruptedCall(stopped);
  if (!thread.isBlocked()) return wait.reset();

  const Clock::time_point now = Clock::now();
  // select and ppoll restart with the time that was left when they were woken, so the time spent in
  // each stop would be added to their timeout.
  if (const auto left = deductFromCountdown(thread, {})) {
    if (!wait) wait = {.due = now + *left, .isCountdown = true};
    wait->stackPointer = thread.stackPointer();
    deductFromCountdown(thread, now + *left - wait->due);
    if (now >= wait->due) wait.reset();
    return;
  }
  if (wait && wait->isCountdown) return;  // it is about to be made again
  if (!wait) {
    const std::optional<StopEffect> effect = effectOnCallOf(stopped);
    if (!effect || !effect->timeout) return;
    // This stop is one more switch. A wait that was not seen began after the last look.
    const bool wasSeen =
        watched.voluntarySwitches == ContextSwitches::of(thread.id()).voluntary - 1;
    wait = {(wasSeen ? watched.asleepSince : now) + *effect->timeout, effect->timedOutResult};
    nextTick_ = std::min(nextTick_, wait->due);
  }
  wait->stackPointer = thread.stackPointer();
  if (now < wait->due) return;
  thread.setGeneralRegister(thread.arch().registers.syscallResult, wait->timedOutResult);
  writeGeneralRegisters(thread);
  wait.reset();
}

void WaitKeeper::noteSleep(pid_t id, Watched& thread) {
  const std::optional<Thread> asleep = readSleepingThread(id, *thread.arch);
  if (!asleep || !BlockingCall::of(*asleep, TraceeMemory(*asleep))) return;
  const ContextSwitches switches = ContextSwitches::of(id);
  if (switches.isAsleep &&
      std::exchange(thread.voluntarySwitches, switches.voluntary) != switches.voluntary)
    thread.asleepSince = Clock::now();
}

WaitKeeper::Clock::time_point WaitKeeper::tick() {
  using namespace std::chrono_literals;
  constexpr auto kShortestInterval = 10ms;
  constexpr int kIdleForEachBusy = 50;
  const Clock::time_point now = Clock::now();
  if (now < nextTick_) return nextTick_;
  if (now >= nextLook_) {
    for (auto& [id, thread] : threads_) {
      if (!thread.restarted) noteSleep(id, thread);
    }
    nextLook_ =
        now + std::max<Clock::duration>(kShortestInterval, kIdleForEachBusy * (Clock::now() - now));
  }
  nextTick_ = nextLook_;
  for (auto& [id, thread] : threads_) {
    if (!thread.restarted || thread.restarted->isCountdown) continue;
    if (thread.restarted->due > now) {
      nextTick_ = std::min(nextTick_, thread.restarted->due);
    } else if (thread.restarted->isUnderWay) {
      traceRequest(PTRACE_INTERRUPT, id);
    }
  }
  return nextTick_;
}

}  // namespace memwalk
