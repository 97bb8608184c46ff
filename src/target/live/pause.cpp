#include "target/live/pause.hpp"

#include <future>
#include <thread>

#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

using namespace std::chrono_literals;
using PauseClock = StoppedProcess::Clock;

// An event loop that is stopped as it begins a wait loses nothing, and gives all its registers. So
// the pause begins when one has just woken, if that is likely to be soon.
std::vector<Sleeper> findSleepersAtGoodMoment(pid_t pid, const Arch& arch) {
  constexpr auto kShortTimeout = 200ms;
  constexpr auto kLeastPatience = 5ms;
  std::vector<Sleeper> sleepers = findSleepers(pid, arch);
  std::vector<Sleeper> timed;
  Pause::Duration shortest = Pause::Duration::max();
  for (const Sleeper& sleeper : sleepers) {
    if (sleeper.effect.transfer != StopEffect::Transfer::Unharmed) continue;
    timed.push_back(sleeper);
    shortest = std::min(shortest, sleeper.effect.timeout.value());
  }
  if (timed.empty()) return sleepers;
  const std::optional<pid_t> woken =
      awaitWaking(timed, kLeastPatience + (shortest <= kShortTimeout ? shortest : 0ns));
  sleepers = findSleepers(pid, arch);
  std::erase_if(sleepers, [&](const Sleeper& sleeper) { return sleeper.thread.id() == woken; });
  return sleepers;
}

}  // namespace

Pause::Pause(pid_t pid, const Arch& arch, Duration longest, Duration& paused)
    : pid_(pid), sleepers_(findSleepersAtGoodMoment(pid, arch)), stopped_(pid, longest, paused) {
  stopAllButSleepers();
}

void Pause::stopAllButSleepers() {
  const std::vector<pid_t> asleep = sleepers();
  if (!stopped_.holdsAny() && ProcFields::statusOf(pid_).number("Threads") > asleep.size())
    stopped_.guardTransfers(sleepers_);
  stopped_.stopAll({asleep.begin(), asleep.end()});
}

std::vector<Thread> Pause::threads() const {
  std::vector<Thread> all = stopped_.threads();
  dropKernelWorkers(all);
  for (const Sleeper& sleeper : sleepers_) all.push_back(sleeper.thread);
  std::ranges::sort(all, {}, &Thread::id);
  return all;
}

std::vector<pid_t> Pause::sleepers() const {
  std::vector<pid_t> ids;
  ids.reserve(sleepers_.size());
  for (const Sleeper& sleeper : sleepers_) ids.push_back(sleeper.thread.id());
  return ids;
}

std::vector<pid_t> Pause::forgetWoken(bool (Sleeper::*isStillAsleep)() const) {
  std::vector<pid_t> woken;
  std::erase_if(sleepers_, [&](const Sleeper& sleeper) {
    stopped_.requireTimeLeft();
    if ((sleeper.*isStillAsleep)()) return false;
    woken.push_back(sleeper.thread.id());
    return true;
  });
  return woken;
}

void Pause::stopWoken(const std::vector<pid_t>& woken) {
  if (woken.empty()) return;
  letLeaveCall(woken.back());
  stopAllButSleepers();
}

// Only the busy threads run on. Resuming them all and hoping to catch every one at a good moment
// would get exponentially less likely with their number.
bool Pause::settle(ConsistencyCheck& check, const Memory& memory, Duration mostTime) {
  const PauseClock::time_point start = PauseClock::now();
  while (!stopped_.isJobStopped()) {
    stopWoken(forgetWoken(&Sleeper::seemsAsleep));
    std::vector<pid_t> busy = check.busyThreads(threads(), memory);
    for (const Sleeper& sleeper : sleepers_) std::erase(busy, sleeper.thread.id());
    if (busy.empty()) break;
    ++tries_;
    const auto spent =
        std::chrono::duration_cast<std::chrono::microseconds>(PauseClock::now() - start);
    if (spent > mostTime) return false;
    stopped_.runBriefly(busy, 20us + spent / 128);
  }
  return true;
}

std::vector<pid_t> Pause::holdDuring(OnWaking onWaking,
                                     const std::function<void(const std::stop_token&)>& work) {
  std::stop_source stop;
  std::vector<pid_t> woken;
  const auto watch = [&](bool (Sleeper::*isStillAsleep)() const) {
    stopped_.requireTimeLeft();
    const std::vector<pid_t> now = forgetWoken(isStillAsleep);
    if (!now.empty() && onWaking == OnWaking::GiveUp) stop.request_stop();
    stopWoken(now);
    woken.insert(woken.end(), now.begin(), now.end());
  };
  std::future<void> done =
      std::async(std::launch::async | std::launch::deferred, work, stop.get_token());
  try {
    const auto nextLook = [&] {
      const Duration wait = sleepers_.empty() ? 1s : timeBetweenLooks(sleepers_.size());
      return std::min(stopped_.releaseTime(), PauseClock::now() + wait);
    };
    while (done.wait_until(nextLook()) == std::future_status::timeout) watch(&Sleeper::seemsAsleep);
    done.get();
    if (!sleepers_.empty()) watch(&Sleeper::hasSleptThrough);
  } catch (...) {
    stopped_.release();
    stop.request_stop();
    if (done.valid()) runAfterRelease([&] { done.wait(); });
    throw;
  }
  return woken;
}

std::vector<pid_t> Pause::findWoken() const {
  std::vector<pid_t> woken;
  for (const Sleeper& sleeper : sleepers_) {
    if (!sleeper.hasSleptThrough()) woken.push_back(sleeper.thread.id());
  }
  return woken;
}

void Pause::runAfterRelease(const std::function<void()>& work) {
  if (!stopped_.tracesAny()) return work();
  std::future<void> done = std::async(std::launch::async | std::launch::deferred, work);
  while (done.wait_for(timeBetweenLooks(0)) == std::future_status::timeout)
    stopped_.releaseAnyStopped();
  done.get();
}

}  // namespace memwalk
