#pragma once

#include <functional>
#include <stop_token>

#include "target/live/calls/sleeper.hpp"
#include "target/live/capture.hpp"
#include "target/live/stopped_process.hpp"

namespace memwalk {

// Keeps all of a process still for a bounded time. Most threads are stopped. One that sleeps in a
// call which a stop would harm is left asleep and watched, and is stopped only if it wakes: its
// next wait has then only just begun. Use it within runOnTracerThread. Its functions throw what
// StoppedProcess throws.
class Pause {
 public:
  using Duration = std::chrono::nanoseconds;
  // What to do if a sleeper wakes, and so may have changed memory.
  enum class OnWaking { GiveUp, GoOn };

  // The length of the pause is added to `paused`.
  Pause(pid_t pid, const Arch& arch, Duration longest, Duration& paused);

  StoppedProcess& stopped() { return stopped_; }
  // Stopped or asleep, by id.
  std::vector<Thread> threads() const;
  std::vector<pid_t> sleepers() const;

  // Lets the threads that `check` calls busy run on until none is. Returns false if some are still
  // busy after `mostTime`.
  bool settle(ConsistencyCheck& check, const Memory& memory, Duration mostTime);
  // How often `settle` has stopped the busy threads anew.
  int tries() const { return tries_; }

  // Runs `work` on another thread, so that however long it takes, the process is released in time.
  // Returns the sleepers that woke before it was done.
  std::vector<pid_t> holdDuring(OnWaking onWaking,
                                const std::function<void(const std::stop_token&)>& work);
  // The sleepers that have woken since. It does not stop them.
  std::vector<pid_t> findWoken() const;

  // Runs `work` after the release, and meanwhile lets go of any sleeper that a signal stops.
  void runAfterRelease(const std::function<void()>& work);

 private:
  void stopAllButSleepers();
  std::vector<pid_t> forgetWoken(bool (Sleeper::*isStillAsleep)() const);
  void stopWoken(const std::vector<pid_t>& woken);

  pid_t pid_;
  std::vector<Sleeper> sleepers_;
  StoppedProcess stopped_;
  int tries_ = 0;
};

}  // namespace memwalk
