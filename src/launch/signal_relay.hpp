#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <csignal>
#include <map>

#include "launch/group_signal_detector.hpp"

namespace memwalk {

// While it lives, signals meant for the job go to the command, and do not end or stop us.
// There is one at a time.
class SignalRelay {
 public:
  // A command that is not traced needs `detector`, or it gets its group's signals twice.
  explicit SignalRelay(pid_t command, const GroupSignalDetector* detector = nullptr);
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay();

  // The command is about to take a signal. Returns false if we relayed it, and the command has
  // already had the same signal because it was sent to the whole process group.
  bool admit(const siginfo_t& signal);

  // If the job was told to stop, or the command stopped itself, we stop with it: the shell is
  // watching us. Otherwise we stay awake to see it continued.
  static void onCommandStopped();
  static void onCommandRunning();

  // A shell aborts its script only if the program that it waited for died of the Ctrl-C. So if the
  // command did, memwalk does too. Call this last of all.
  static void dieOfInterruptIfCommandDid(int commandStatus);

 private:
  struct Delivery {
    pid_t sender = 0;
    std::chrono::steady_clock::time_point time;
  };

  std::map<int, struct sigaction> before_;
  std::array<Delivery, NSIG> lastDirect_;
};

}  // namespace memwalk
