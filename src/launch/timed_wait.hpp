#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <ctime>

namespace memwalk {

// waitpid with a time limit, for the thread that makes this. While it lives it takes SIGVTALRM.
class TimedWait {
 public:
  TimedWait();
  TimedWait(const TimedWait&) = delete;
  TimedWait& operator=(const TimedWait&) = delete;
  ~TimedWait();

  // For any child or tracee. Fails with EINTR at `limit`, or earlier for another signal.
  pid_t until(std::chrono::steady_clock::time_point limit, int& status);

 private:
  timer_t timer_{};
  std::chrono::steady_clock::time_point limit_;
  struct sigaction actionBefore_ {};
  sigset_t maskBefore_{};
  sigset_t alarm_{};
};

}  // namespace memwalk
