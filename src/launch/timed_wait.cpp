#include "launch/timed_wait.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/error.hpp"

namespace memwalk {

TimedWait::TimedWait() {
  sigevent event{.sigev_signo = SIGVTALRM, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();
  if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0)
    throw Error("cannot make a timer: {}. Raise `ulimit -i`.", errnoText(errno));
  sigemptyset(&alarm_);
  sigaddset(&alarm_, SIGVTALRM);
  pthread_sigmask(SIG_BLOCK, &alarm_, &maskBefore_);
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGVTALRM, &action, &actionBefore_);
}

TimedWait::~TimedWait() {
  timer_delete(timer_);
  pthread_sigmask(SIG_UNBLOCK, &alarm_, nullptr);  // takes one that is pending
  sigaction(SIGVTALRM, &actionBefore_, nullptr);
  pthread_sigmask(SIG_SETMASK, &maskBefore_, nullptr);
}

pid_t TimedWait::until(std::chrono::steady_clock::time_point limit, int& status) {
  using namespace std::chrono_literals;
  if (std::exchange(limit_, limit) != limit) {
    // It repeats, in case it first comes just before the wait begins.
    const std::chrono::nanoseconds time = limit.time_since_epoch();
    const itimerspec times{.it_interval = {0, 1'000'000},
                           .it_value = {time / 1s, (time % 1s).count()}};
    timer_settime(timer_, TIMER_ABSTIME, &times, nullptr);
  }
  pthread_sigmask(SIG_UNBLOCK, &alarm_, nullptr);
  const pid_t changed = waitpid(-1, &status, __WALL);
  pthread_sigmask(SIG_BLOCK, &alarm_, nullptr);
  return changed;
}

}  // namespace memwalk
