#include "target/live/tracer_thread.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <future>

#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

thread_local bool isTracerThread = false;

// A thread that calls exec kills the others, and waits until their tracer has reaped them. It holds
// a lock meanwhile that PTRACE_SEIZE needs, so the tracer thread may be blocked, and unable to reap
// them.
void reapKilledThreads(pid_t process) {
  for (;;) {
    siginfo_t ended{};
    waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WCLONE);
    // A tracer is told of stops too, whatever it asks for.
    if (ended.si_pid == 0 || ended.si_code == CLD_TRAPPED || ended.si_pid == process ||
        processOf(ended.si_pid) != process) {
      return;
    }
    waitid(P_PID, ended.si_pid, &ended, WEXITED | WNOHANG | __WCLONE);
  }
}

}  // namespace

void runOnTracerThread(pid_t process, const std::function<void()>& work) {
  using namespace std::chrono_literals;
  const pid_t caller = gettid();
  pid_t tracer = 0;
  const std::shared_future<void> result =
      std::async(std::launch::async | std::launch::deferred, [&] {
        tracer = gettid();
        isTracerThread = tracer != caller;
        if (isTracerThread) setpriority(PRIO_PROCESS, 0, PRIO_MIN);
        prctl(PR_SET_TIMERSLACK, 1);
        work();
      });
  while (result.wait_for(5ms) == std::future_status::timeout) reapKilledThreads(process);
  result.wait();
  // A thread can be joined a moment before it lets go of its tracees.
  while (tracer != caller && tgkill(getpid(), tracer, 0) == 0) std::this_thread::sleep_for(20us);
  result.get();
}

bool isOnTracerThread() { return isTracerThread; }

void dropTracerPriority() { setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, getpid())); }

}  // namespace memwalk
