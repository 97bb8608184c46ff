#pragma once

#include <chrono>
#include <map>

#include "target/live/calls/sleeper.hpp"

namespace memwalk {

// Keeps a command's blocking calls as they would be with no tracer.
//
// A traced thread is woken even by a signal that it ignores, such as SIGCHLD. Its call is then made
// again, with its whole timeout, and the kernel does not say how much of that had passed. So this
// looks at the sleeping threads every few milliseconds to learn when each wait began. It follows a
// restarted wait to its end, and ends it at the time when it was first due.
class WaitKeeper {
 public:
  using Clock = std::chrono::steady_clock;

  // The thread that is passed to each of these is stopped.
  void onExec(pid_t thread);
  // The stop is one that the program would not have had, or the first of a new thread.
  void onInterruption(pid_t thread);
  void onSignal(pid_t thread, int signal);
  void onSyscallStop(pid_t thread);

  void onGone(pid_t thread) { threads_.erase(thread); }
  // If true, the thread must be resumed with PTRACE_SYSCALL, and its system-call stops go to
  // onSyscallStop.
  bool follows(pid_t thread) const;
  // The known thread with the next higher id, or 0.
  pid_t threadAfter(pid_t thread) const;

  // Does what is due, and returns when to call it next.
  Clock::time_point tick();

 private:
  struct RestartedWait {
    Clock::time_point due;
    int64_t timedOutResult;
    Address stackPointer;
    bool isUnderWay = false;   // or about to be made again
    bool isCountdown = false;  // the kernel ends it, by a timeout that we keep up to date
  };
  struct Watched {
    const Arch* arch = nullptr;
    // When it was first seen in the sleep that has this count.
    std::optional<uint64_t> voluntarySwitches;
    Clock::time_point asleepSince;
    std::optional<RestartedWait> restarted;
  };

  void resume(const Thread& stopped);
  static void noteSleep(pid_t id, Watched& thread);

  std::map<pid_t, Watched> threads_;
  Clock::time_point nextLook_;
  Clock::time_point nextTick_;
};

}  // namespace memwalk
