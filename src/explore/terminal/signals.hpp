#pragma once

#include <csignal>
#include <optional>

#include "base/file.hpp"

namespace memwalk::explore {

// While it lives, the signals that would end, stop or resize the explorer are only queued, so that
// it can first restore the terminal and let go of the target. Threads that are started later
// inherit that, so it must be made before any.
class SignalQueue {
 public:
  SignalQueue();
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue();

  // Readable while there is a signal.
  int descriptor() const { return queue_.descriptor(); }
  std::optional<int> next() const;

  // Lets the signal have its default effect. For SIGTSTP, it returns once we are continued.
  static void yieldTo(int signal);

 private:
  sigset_t before_{};
  File queue_;
};

}  // namespace memwalk::explore
