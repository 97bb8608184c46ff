#include "target/live/attempt.hpp"

#include <sys/prctl.h>

#include <csignal>
#include <functional>
#include <future>
#include <thread>

#include "base/text.hpp"
#include "base/units.hpp"
#include "target/live/fork/fork_check.hpp"
#include "target/live/fork/region_use.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kMostPauseForRetries = 1000ms;
constexpr auto kMostTimeToSettle = 100ms;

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

// Only the busy threads run on. Resuming them all and hoping to catch every one at a good moment
// would get exponentially less likely with their number. Returns whether none is busy now.
bool settle(StoppedProcess& process, const Memory& memory, ConsistencyCheck& check,
            std::chrono::nanoseconds mostTime) {
  prctl(PR_SET_TIMERSLACK, 1);
  const Clock::time_point start = Clock::now();
  while (!process.isJobStopped()) {
    const std::vector<pid_t> busy = check.busyThreads(process.threads(), memory);
    if (busy.empty()) break;
    const auto spent = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start);
    if (spent > mostTime) return false;
    process.nudge(busy, 20us + spent / 128);
  }
  return true;
}

// A little on the slow side of what a server does; a deadline catches the rest.
std::chrono::nanoseconds foreseePause(const Target& outline, uint64_t copiedBytes,
                                      uint64_t clonedBytes) {
  const uint64_t threads = ProcFields::statusOf(outline.pid).number("Threads").value_or(1);
  return (copiedBytes / kMiB) * 200us + (clonedBytes / kMiB) * 40us + threads * 50us +
         outline.regions.size() * 6us;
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

Attempt::Attempt(pid_t pid, const CopyOptions& options, const PauseOptions& pause,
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
  const uint64_t cloned = bytes - std::min(bytes, inPause);
  if (pause.fork) {
    requireForkable(target_);
    gadgets_ = Gadgets::find(task_, target_);
  }
  foreseen_ = taskState(task_) == 'T' ? 0ns : foreseePause(target_, inPause, cloned);
  if (paused_ == 0ns && foreseen_ > timeLeft())
    failTooLong("would take about " + formatDuration(foreseen_));
  copiers_.emplace_back(inPause, options);
  if (pause.fork) copiers_.emplace_back(cloned, options);
  check.prepare(target_, memory_);
}

Target Attempt::run() {
  // Ctrl-Z must not stop us while we hold the target, nor Ctrl-C leave it a zombie.
  std::vector<int> signals = {SIGTSTP, SIGTTIN, SIGTTOU};
  if (pause_.fork) signals.insert(signals.end(), {SIGINT, SIGTERM, SIGHUP, SIGQUIT});
  for (;; std::this_thread::sleep_for(kMostTimeToSettle / 4)) {
    const SignalBlock block(signals);
    // On a thread of its own, where one can be had: see StoppedProcess.
    if (std::async(std::launch::async | std::launch::deferred, &Attempt::tryToCopy, this).get())
      break;
  }
  target_.pause = paused_;
  if (timeLeft() < 0ns && !isFrozen_)
    target_.caveats.warn("The pause overran --max-pause, in a step that cannot be cut short.");
  if (options_.detail == Detail::Smaps) addLimits(task_, target_);
  ImageCopier::assemble(task_, copiers_, target_);
  return std::move(target_);
}

bool Attempt::isLast() const {
  return isFrozen_ || paused_ > kMostPauseForRetries || 2 * lastPause_ > timeLeft();
}

Attempt::Duration Attempt::timeLeft() const { return pause_.longest.value_or(24h) - paused_; }

void Attempt::failTooLong(const std::string& how) const {
  throw PauseTooLong(
      fmt::format("the pause to copy pid {} {}, and --max-pause is {}. Raise that{}.", target_.pid,
                  how, formatDuration(pause_.longest.value_or(0ns)),
                  pause_.fork ? "" : ", or shorten the pause with --fork"),
      paused_);
}

bool Attempt::tryToCopy() {
  if (pause_.fork) describeProcess(requireLivingThread(target_.pid), Detail::Smaps, target_);
  const Clock::time_point start = Clock::now();
  std::unique_ptr<Clone> clone;
  Outcome outcome = pauseAndCopy(start + timeLeft(), clone);
  lastPause_ = Clock::now() - start;
  paused_ += lastPause_;
  if (clone && outcome == Outcome::Copied && !copyFromClone(*clone)) outcome = Outcome::BadMoment;
  if (clone && outcome == Outcome::Copied) warnOfSplitPages(target_);
  if (clone && !clone->remove(paused_)) {
    target_.caveats.warn(fmt::format(
        "The clone is left as a zombie, pid {}, until the process ends.", clone->pid()));
  }
  if (outcome == Outcome::TooLong) failTooLong("ran out of time");
  return outcome == Outcome::Copied;
}

Attempt::Outcome Attempt::pauseAndCopy(ImageCopier::Deadline deadline,
                                       std::unique_ptr<Clone>& clone) {
  StoppedProcess process(target_.pid);
  const Duration spare = timeLeft() - foreseen_;
  const bool mayGiveWay = paused_ < kMostPauseForRetries / 2 && spare > 2 * kMostTimeToSettle;
  if (!settle(process, memory_, check_, std::min<Duration>(kMostTimeToSettle, spare / 2)) &&
      mayGiveWay) {
    return Outcome::BadMoment;
  }
  // One that was stopped already loses nothing by a longer pause.
  if (process.isJobStopped()) deadline = ImageCopier::Deadline::max();
  const bool willFork = pause_.fork && !process.isJobStopped();
  describe(process, willFork);
  if (Clock::now() > deadline) return Outcome::TooLong;
  if (willFork) clone = makeClone(process);
  if (willFork && !clone) return Outcome::BadMoment;

  const bool inTime =
      willFork ? copiers_.front().copy(task_, target_, std::not_fn(isInheritedByFork), deadline)
               : copiers_.back().copy(task_, target_, {}, deadline);
  process.requireAlive();
  return inTime ? Outcome::Copied : Outcome::TooLong;
}

void Attempt::describe(const StoppedProcess& process, bool willFork) {
  target_.threads = process.threads();
  task_ = requireLivingThread(target_.pid);
  const std::vector<Region> earlier = std::move(target_.regions);
  describeProcess(task_, willFork ? Detail::Maps : options_.detail, target_);
  if (willFork && (needsSmapsInPause_ || !adoptEarlierUse(target_.regions, earlier))) {
    describeProcess(task_, Detail::Smaps, target_);
  }

  std::vector<std::string> stuck;
  for (const pid_t id : process.stuckThreads()) stuck.push_back(std::to_string(id));
  if (!stuck.empty()) {
    target_.missingThreads =
        fmt::format("Thread {} did not stop, being busy in the kernel", listed(stuck, 5));
  }
  isFrozen_ = process.isJobStopped() || !stuck.empty();
}

std::unique_ptr<Clone> Attempt::makeClone(StoppedProcess& process) {
  constexpr int kMostFailedForks = 20;
  if (target_.missingThreads) refuseFork(target_.pid, "one of its threads is stuck in the kernel");
  requireForkable(target_);
  std::unique_ptr<Clone> clone = Clone::make(process, target_, gadgets_);
  if (!clone && ++failedForks_ == kMostFailedForks) {
    refuseFork(target_.pid, "none of its threads was at a point where it could safely be borrowed");
  }
  return clone;
}

bool Attempt::copyFromClone(const Clone& clone) {
  const bool isWhole = correctUseFromClone(
      target_.regions, parseMaps(readFile(procPath(clone.pid(), "smaps")).value_or("")));
  if (isWhole) copiers_.back().copy(clone.pid(), target_, isInheritedByFork);
  if (isDead(taskState(clone.pid())) || (!isWhole && needsSmapsInPause_)) {
    throw Error(
        "the clone of pid {} was killed, or lacks part of its memory. Try again without --fork.",
        target_.pid);
  }
  needsSmapsInPause_ = !isWhole;
  return isWhole;
}

}  // namespace memwalk
