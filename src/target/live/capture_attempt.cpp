#include "target/live/capture_attempt.hpp"

#include <csignal>
#include <functional>
#include <thread>

#include "base/saturating.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "target/live/accounts/accounts.hpp"
#include "target/live/fork/fork_check.hpp"
#include "target/live/fork/region_use.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/thread_pointers.hpp"
#include "target/live/tracer_thread.hpp"

namespace memwalk {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// How long threads may be held in the hope of a good moment.
struct WaitLimits {
  CaptureAttempt::Duration inOnePause;
  CaptureAttempt::Duration inAllPauses;
};

// A user who asks for --fork wants a pause of milliseconds.
WaitLimits waitLimitsFor(const PauseOptions& pause) {
  return pause.fork ? WaitLimits{5ms, 100ms} : WaitLimits{100ms, 1000ms};
}

// Holds back signals to this thread, and to those that it starts.
class SignalBlock {
 public:
  explicit SignalBlock(const std::vector<int>& signals) {
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int signal : signals) sigaddset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// These two estimates are a little on the slow side of what a server does.
std::chrono::nanoseconds estimateCopyTime(const Target& outline, uint64_t bytes) {
  const uint64_t threads = ProcFields::statusOf(outline.pid).number("Threads").value_or(1);
  return (bytes / kMiB) * 200us + threads * 70us + outline.regions.size() * 6us;
}

std::chrono::nanoseconds estimateCloneTime(const Target& outline, uint64_t bytes) {
  return (bytes / kMiB) * 40us + outline.regions.size() * 2us;
}

void warnOfSplitPages(Target& target) {
  uint64_t huge = 0;
  for (const Region& region : target.regions)
    huge += region.use && region.isAnonymous() ? region.use->huge : 0;
  if (huge < 64 * kMiB) return;
  target.caveats.warn(fmt::format(
      "Of its {} in huge pages, the kernel split any that it wrote while its clone lived.",
      formatBytes(huge)));
}

std::string threadsCalled(const std::vector<pid_t>& ids) {
  std::vector<std::string> names;
  names.reserve(ids.size());
  for (const pid_t id : ids) names.push_back(std::to_string(id));
  return "Thread " + listed(names, 5);
}

uint64_t bytesLostInFork(const Target& outline, const CopyOptions& options) {
  uint64_t bytes = 0;
  for (const Region& region : outline.regions) {
    const bool isCopied =
        region.use && (!region.shared || (region.writable && options.sharedMemory));
    if (isCopied && !isInheritedByFork(region)) bytes += region.use->resident + region.use->swapped;
  }
  return bytes;
}

}  // namespace

CaptureAttempt::CaptureAttempt(pid_t pid, const CopyOptions& options, const PauseOptions& pause,
                               ConsistencyCheck& check, Duration& paused)
    : options_(options),
      pause_(pause),
      check_(check),
      paused_(paused),
      target_(outlineProcess(pid, pause.fork ? Detail::Smaps : Detail::Maps)),
      task_(requireLivingThread(pid)),
      memory_(task_, target_) {
  const uint64_t bytes = expectedCopyBytes(task_, options);
  const uint64_t inPause = pause.fork ? bytesLostInFork(target_, options) : bytes;
  const uint64_t cloned = minus(bytes, inPause);
  const bool isFirst = paused_ == 0ns;
  if (pause.fork) gadgets_ = prepareFork(target_, paused_);
  if (pause.fork) cloneEstimate_ = estimateCloneTime(target_, cloned);
  estimate_ = taskState(task_) == 'T' ? 0ns : estimateCopyTime(target_, inPause) + cloneEstimate_;
  if (isFirst && estimate_ > timeLeft())
    failTooLong("would take about " + formatDuration(estimate_), estimate_);
  copiers_.emplace_back(inPause, options);
  if (pause.fork) copiers_.emplace_back(cloned, options);
  descriptors_ = EventDescriptors::find(task_);
  check.prepare(target_, memory_);
}

Target CaptureAttempt::run() {
  // Ctrl-Z must not stop us while we hold the target, nor Ctrl-C leave it a zombie.
  std::vector<int> signals = {SIGTSTP, SIGTTIN, SIGTTOU};
  if (pause_.fork) signals.insert(signals.end(), {SIGINT, SIGTERM, SIGHUP, SIGQUIT});
  for (;; std::this_thread::sleep_for(waitLimitsFor(pause_).inOnePause / 4 + 5ms)) {
    const SignalBlock block(signals);
    if (tryToCopy()) break;
  }
  target_.pause = paused_;
  if (timeLeft() < 0ns && !isFrozen_)
    target_.caveats.warn("The pause overran --max-pause, in a step that cannot be cut short.");
  if (options_.detail == Detail::Smaps) {
    addLimits(task_, target_);
    addAccounts(task_, target_);
  }
  if (options_.detail == Detail::Maps || pause_.fork) markLockedRegions(task_, target_.regions);
  ImageCopier::assemble(task_, copiers_, target_);
  findSleepersThreadPointers(target_);
  return std::move(target_);
}

bool CaptureAttempt::isLast() const {
  return isFrozen_ || paused_ > waitLimitsFor(pause_).inAllPauses || 2 * lastPause_ > timeLeft();
}

void CaptureAttempt::failTooLong(const std::string& how, Duration needed) const {
  const auto enough = std::chrono::ceil<std::chrono::milliseconds>(2 * needed);
  throw PauseTooLong(
      fmt::format(
          "the pause to copy pid {} {}, and --max-pause is {}. Allow it with --max-pause {}{}.",
          target_.pid, how, formatDuration(pause_.longest),
          enough < 1s ? fmt::format("{}ms", enough.count())
                      : fmt::format("{}s", std::chrono::ceil<std::chrono::seconds>(enough).count()),
          pause_.fork ? "" : ", or shorten it with --fork"),
      paused_);
}

// A thread that is nearly always in malloc is caught outside it about once in a hundred tries. An
// idle machine makes enough tries in the usual time, but on a crowded one each may wait
// milliseconds for a processor. There, a --max-pause above the default buys more time, in
// proportion.
CaptureAttempt::Duration CaptureAttempt::mostTimeForRetries() const {
  constexpr int kEnoughTries = 1500;
  const Duration usual = waitLimitsFor(pause_).inAllPauses / 2;
  if (tries_ >= kEnoughTries) return usual;
  return usual * std::max<int64_t>(1, pause_.longest / PauseOptions().longest);
}

bool CaptureAttempt::tryToCopy() {
  if (pause_.fork) describeProcess(requireLivingThread(target_.pid), Detail::Smaps, target_);
  const Duration pausedBefore = paused_;
  Outcome outcome = Outcome::BadMoment;
  try {
    runOnTracerThread(target_.pid, [&] { outcome = pauseAndCopy(); });
  } catch (const OutOfTime&) {
    clone_.reset();
    failTooLong("ran out of time", std::max(estimate_, pause_.longest));
  } catch (...) {
    clone_.reset();
    throw;
  }
  lastPause_ = paused_ - pausedBefore;
  if (const std::unique_ptr<Clone> clone = std::move(clone_)) {
    if (outcome == Outcome::Copied) warnOfSplitPages(target_);
    if (!clone->remove(paused_)) {
      target_.caveats.warn(fmt::format(
          "The clone is left as a zombie, pid {}, until the process ends.", clone->pid()));
    }
  }
  return outcome == Outcome::Copied;
}

CaptureAttempt::Outcome CaptureAttempt::pauseAndCopy() {
  // A process that was stopped already loses nothing by a longer pause.
  const Duration longest = taskState(task_) == 'T' ? PauseOptions::kUnbounded : timeLeft();
  Pause pause(target_.pid, *target_.arch, longest, paused_);
  // Each sleeper that wakes is stopped, so a copy that begins again is likelier to be undisturbed.
  const Clock::time_point lastFreshStart =
      Clock::now() + std::min(longest - 2 * estimate_, waitLimitsFor(pause_).inAllPauses - paused_);
  Outcome outcome = Outcome::Disturbed;
  while (outcome == Outcome::Disturbed && !clone_) {
    outcome = settleAndCopy(
        pause, Clock::now() < lastFreshStart ? Pause::OnWaking::GiveUp : Pause::OnWaking::GoOn);
  }
  tries_ += pause.tries();
  isFrozen_ = pause.stopped().isJobStopped();
  pause.stopped().requireAlive();
  pause.stopped().release();
  if (isOnTracerThread()) dropTracerPriority();
  if (outcome == Outcome::Copied) addStuckThreads(pause.stopped());
  if (clone_ && outcome == Outcome::Copied)
    pause.runAfterRelease([&] { outcome = copyFromClone() ? outcome : Outcome::BadMoment; });
  if (clone_) clone_->kill();
  return outcome;
}

CaptureAttempt::Outcome CaptureAttempt::settleAndCopy(Pause& pause, Pause::OnWaking onWaking) {
  const WaitLimits limits = waitLimitsFor(pause_);
  const Duration spare =
      std::min(timeLeft(), pause.stopped().releaseTime() - Clock::now()) - estimate_;
  const bool mayGiveWay = paused_ < mostTimeForRetries() && spare > 2 * limits.inOnePause;
  if (!pause.settle(check_, memory_, std::min(limits.inOnePause, spare / 2)) && mayGiveWay)
    return Outcome::BadMoment;

  // If every thread is left asleep, the copy delays nothing, and needs no fork.
  const bool willFork =
      pause_.fork && pause.stopped().holdsAny() && !pause.stopped().isJobStopped();
  std::vector<pid_t> woken;
  const auto isSpoilt = [&] { return !woken.empty() && onWaking == Pause::OnWaking::GiveUp; };
  target_.threads = pause.threads();
  woken = pause.holdDuring(onWaking, [&](const std::stop_token& stop) {
    describe(willFork);
    if (!willFork && !isOnTracerThread()) dropTracerPriority();
    if (!pause_.fork) return copiers_.front().copy(task_, target_, {}, stop);
    copiers_.front().copy(task_, target_, std::not_fn(isInheritedByFork), stop);
    if (!willFork) return copiers_.back().copy(task_, target_, isInheritedByFork, stop);
    requireHarmlessFork(target_, descriptors_);
  });
  if (isSpoilt()) return Outcome::Disturbed;
  target_.threads = pause.threads();
  if (willFork) {
    clone_ = makeClone(pause.stopped());
    if (!clone_) return Outcome::BadMoment;
    std::ranges::copy(pause.findWoken(), std::back_inserter(woken));
    if (isSpoilt()) return Outcome::Disturbed;
  }
  target_.sleepers = pause.sleepers();
  target_.missingThreads.reset();
  if (!woken.empty())
    target_.missingThreads = threadsCalled(woken) + " woke and ran during the copy";
  return Outcome::Copied;
}

void CaptureAttempt::describe(bool willFork) {
  task_ = requireLivingThread(target_.pid);
  const std::vector<Region> earlier = std::move(target_.regions);
  describeProcess(task_, willFork ? Detail::Maps : options_.detail, target_);
  if (willFork && (needsSmapsInPause_ || !adoptEarlierUse(target_.regions, earlier))) {
    describeProcess(task_, Detail::Smaps, target_);
  }
  // Listing very many descriptors would lengthen the pause, and such a process keeps its epoll
  // sets.
  constexpr size_t kMostDescriptorsListed = 256;
  if (descriptors_.allDescriptors <= kMostDescriptorsListed)
    descriptors_ = EventDescriptors::find(task_);
  target_.kernelPointers = readKernelPointers(task_, descriptors_);
}

// Threads that were stuck in the kernel ran none of the program's code during the copy, so
// registers that come late are right.
void CaptureAttempt::addStuckThreads(StoppedProcess& process) {
  std::vector<pid_t> stuck = process.stuckThreads();
  for (Thread& thread : process.awaitStuckThreads()) {
    if (std::erase(stuck, thread.id()) != 0) target_.threads.push_back(std::move(thread));
  }
  if (stuck.empty()) return;
  target_.missingThreads = threadsCalled(stuck) + " did not stop, being busy in the kernel";
  isFrozen_ = true;
}

std::unique_ptr<Clone> CaptureAttempt::makeClone(StoppedProcess& process) {
  constexpr int kMostFailedForks = 20;
  // A stuck thread may hold the lock on the address space, and the clone would wait for that.
  const bool anyIsStuck = !process.stuckThreads().empty();
  // A clone cannot be given up halfway.
  if (Clock::now() + cloneEstimate_ > process.releaseTime()) throw OutOfTime();
  std::unique_ptr<Clone> clone = anyIsStuck ? nullptr : Clone::make(process, target_, gadgets_);
  if (!clone && ++failedForks_ == kMostFailedForks) {
    refuseFork(target_.pid,
               anyIsStuck ? "one of its threads is stuck in the kernel"
                          : "none of its threads was at a point where it could safely be borrowed");
  }
  return clone;
}

bool CaptureAttempt::copyFromClone() {
  const bool isWhole = correctUseFromClone(
      target_.regions, parseMaps(readFile(procPath(clone_->pid(), "smaps")).value_or("")));
  if (isWhole) copiers_.back().copy(clone_->pid(), target_, isInheritedByFork);
  if (isDead(taskState(clone_->pid())) || (!isWhole && needsSmapsInPause_)) {
    throw Error(
        "the clone of pid {} was killed, or lacks part of its memory. Try again without --fork.",
        target_.pid);
  }
  needsSmapsInPause_ = !isWhole;
  return isWhole;
}

}  // namespace memwalk
