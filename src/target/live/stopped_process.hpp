#pragma once

#include <sys/ptrace.h>

#include <chrono>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "target/live/calls/sleeper.hpp"

namespace memwalk {

// Threads could not be held any longer, and have been released.
class OutOfTime : public std::exception {};

// Holds threads of a process still, until they are released or it is destroyed.
//
// Nothing here needs undoing if we are killed: no signal is sent, no ptrace option is set, and a
// signal that a thread was about to take stays with the kernel. Use it within runOnTracerThread. A
// function that stops threads throws Error if the process cannot be traced or exits, and OutOfTime
// if the threads could otherwise not all be running again in time.
class StoppedProcess {
 public:
  using Clock = std::chrono::steady_clock;

  // The time from the first stop to the release is at most `longest`, and is added to `paused`.
  StoppedProcess(pid_t pid, std::chrono::nanoseconds longest, std::chrono::nanoseconds& paused)
      : pid_(pid), longest_(longest), paused_(paused) {}
  StoppedProcess(const StoppedProcess&) = delete;
  StoppedProcess& operator=(const StoppedProcess&) = delete;
  ~StoppedProcess();

  // Stops every thread that is not held yet, but for those in `except`.
  void stopAll(const std::set<pid_t>& except = {});
  void stopOne(pid_t thread);
  // Call this before any thread is stopped. The kernel keeps a signal that the process ignores if
  // it is sent to a traced thread, and wakes another thread to take it. So the sleepers whose
  // transfers that would cut short are traced too, without being woken, and are resumed if it
  // happens. Call releaseAnyStopped often after the release, until the tracer thread ends.
  void guardTransfers(std::span<const Sleeper> sleepers);

  std::vector<Thread> threads() const;
  bool holdsAny() const { return start_.has_value(); }
  bool tracesAny() const { return !tracees_.empty(); }
  // Threads that are stuck in the kernel. They run no code of the target's, but give no registers.
  std::vector<pid_t> stuckThreads() const;
  // The process was already stopped by a signal, and must stay stopped.
  bool isJobStopped() const;
  // Throws Error if it was killed while we held it.
  void requireAlive() const;

  // When the release must begin.
  Clock::time_point releaseTime() const;
  void requireTimeLeft();

  // Lets `threads` run for a moment, and stops them again.
  void runBriefly(std::span<const pid_t> threads, std::chrono::microseconds moment);

  bool isAboutToTakeSignal(pid_t thread) const { return tracees_.at(thread).signal != 0; }
  void discardSignal(pid_t thread) { tracees_.at(thread).signal = 0; }
  // Gives a stopped thread these general registers. Returns false if it is gone.
  bool restore(const Thread& thread);
  // Resumes one thread until it next stops. Returns that stop's signal, and its ptrace event in the
  // byte above. Throws Error if it exits, or does not stop.
  int advance(pid_t thread, __ptrace_request request);

  void release();
  // After the release: lets go of the guarded and stuck threads that have stopped since, and
  // returns them as they were.
  std::vector<Thread> releaseAnyStopped();
  // After the release: waits a little for the stuck threads, and returns those that stopped.
  std::vector<Thread> awaitStuckThreads();

 private:
  struct Tracee {
    std::optional<Thread> thread;   // once it has stopped
    Clock::time_point interrupted;  // the epoch for one that is only guarded
    int signal = 0;                 // the signal that it was about to take
    bool jobStopped = false;
    bool stuck = false;
    int stop = 0;

    bool isStopping() const { return !thread && interrupted != Clock::time_point(); }
  };

  // Returns false if there was nothing to do.
  bool interrupt(pid_t id);
  void interruptWokenGuards();
  void awaitStops();
  // These three return false if the thread is gone.
  static bool poll(pid_t id, Tracee& tracee);
  static bool pollAndRepair(pid_t id, Tracee& tracee);
  bool checkOnSlowThread(pid_t id, Tracee& tracee) const;
  static void detach(pid_t id, const Tracee& tracee);

  pid_t pid_;
  std::chrono::nanoseconds longest_;
  std::chrono::nanoseconds& paused_;
  std::optional<Clock::time_point> start_;  // while any thread is held
  std::set<pid_t> leftRunning_;
  std::map<pid_t, Tracee> tracees_;
};

}  // namespace memwalk
