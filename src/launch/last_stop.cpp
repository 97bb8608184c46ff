#include "launch/last_stop.hpp"

#include <sys/wait.h>

#include <map>
#include <set>
#include <thread>

#include "launch/supervisor.hpp"
#include "layout/preload.h"
#include "target/live/outline.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/process_memory.hpp"
#include "target/live/tracee.hpp"

namespace memwalk {
namespace {

// Takes the report of a thread's stop, unless it is one that the supervisor must see. A signal that
// the thread was about to take is dropped, as it would be if it had come a moment later.
bool takeStop(pid_t id) {
  siginfo_t stop{};
  if (waitid(P_PID, id, &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return false;
  if (stop.si_pid == 0) return true;
  const int event = stop.si_status >> 8;
  if (stop.si_code != CLD_TRAPPED || event == PTRACE_EVENT_EXIT || event == PTRACE_EVENT_EXEC)
    return false;
  return waitid(P_PID, id, &stop, WSTOPPED | WNOHANG | __WALL) == 0;
}

class LastStop {
 public:
  LastStop(pid_t process, const Thread& exiting) : process_(process), exiting_(exiting) {}

  void stopNewThreads() {
    for (;;) {
      std::vector<pid_t> fresh = numberedEntries(procPath(process_, "task"));
      std::erase_if(fresh,
                    [&](pid_t id) { return id == exiting_.id() || !seen_.insert(id).second; });
      if (fresh.empty()) return;
      stop(fresh);
    }
  }

  void leaveAllocators(ConsistencyCheck& check) {
    using namespace std::chrono_literals;
    if (std::ranges::none_of(stopped_, [](const auto& each) { return each.second.isAwake(); }))
      return;
    Target outline{.pid = process_};
    describeProcess(exiting_.id(), Detail::Maps, outline);
    const ProcessMemory memory(exiting_.id(), outline);
    check.prepare(outline, memory);
    while (Clock::now() < start_ + kPatience) {
      std::vector<pid_t> busy = check.busyThreads(threads(), memory);
      std::erase_if(busy, [&](pid_t id) { return stopped_.erase(id) == 0; });
      if (busy.empty()) return;
      for (const pid_t id : busy) traceRequest(PTRACE_CONT, id);
      std::this_thread::sleep_for(10us + (Clock::now() - start_) / 256);
      stop(busy);
      stopNewThreads();
    }
  }

  std::vector<pid_t> stoppedIds() const {
    std::vector<pid_t> ids;
    ids.reserve(stopped_.size());
    for (const auto& [id, thread] : stopped_) ids.push_back(id);
    return ids;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kPatience{3};

  std::vector<Thread> threads() const {
    std::vector<Thread> all = {exiting_};
    for (const auto& [id, thread] : stopped_) all.push_back(thread);
    return all;
  }

  // A thread that sleeps in the kernel, such as the parent of a vfork, may never stop.
  static bool mayYetStop(pid_t id, Clock::time_point interrupted) {
    constexpr std::chrono::milliseconds kLongestSleep{250};
    const auto state = taskState(id);
    return !isDead(state) &&
           Clock::now() < interrupted + (state == 'R' ? kPatience : kLongestSleep);
  }

  void stop(const std::vector<pid_t>& ids) {
    using namespace std::chrono_literals;
    for (const pid_t id : ids) {
      if (!glanceAtStoppedThread(id)) traceRequest(PTRACE_INTERRUPT, id);
    }
    const Clock::time_point interrupted = Clock::now();
    for (const pid_t id : ids) {
      std::optional<Thread> thread;
      while (!(thread = readStoppedThread(id)) && mayYetStop(id, interrupted))
        std::this_thread::sleep_for(20us);
      if (!thread) thread = readStoppedThread(id);
      if (thread && takeStop(id)) stopped_.emplace(id, std::move(*thread));
    }
  }

  pid_t process_;
  const Thread& exiting_;
  Clock::time_point start_ = Clock::now();
  std::set<pid_t> seen_;
  std::map<pid_t, Thread> stopped_;
};

}  // namespace

bool isExitNotice(pid_t process, const siginfo_t& signal) {
  return readNotice(process, signal) == MEMWALK_EXIT_NOTICE;
}

std::vector<pid_t> stopOutsideAllocators(pid_t process, const Thread& exiting,
                                         ConsistencyCheck& check) {
  LastStop stop(process, exiting);
  try {
    stop.stopNewThreads();
    stop.leaveAllocators(check);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the copy at the end reports the cause
  }
  return stop.stoppedIds();
}

}  // namespace memwalk
