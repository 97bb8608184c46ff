#include "target/live/tracer_thread.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <future>

namespace memwalk {
namespace {

thread_local bool isTracerThread = false;

// The threads that it starts do not inherit this.
void raisePriority() {
  const sched_param usual{};
  if (sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &usual) == 0)
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

}  // namespace

void runOnTracerThread(const std::function<void()>& work) {
  const pid_t caller = gettid();
  pid_t tracer = 0;
  const std::shared_future<void> result =
      std::async(std::launch::async | std::launch::deferred, [&] {
        tracer = gettid();
        isTracerThread = tracer != caller;
        if (isTracerThread) raisePriority();
        prctl(PR_SET_TIMERSLACK, 1);
        work();
      });
  result.wait();
  // A thread can be joined a moment before it lets go of its tracees.
  while (tracer != caller && tgkill(getpid(), tracer, 0) == 0)
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  result.get();
}

bool isOnTracerThread() { return isTracerThread; }

}  // namespace memwalk
