#include "target/live/calls/sandbox.hpp"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <set>

#include "target/live/proc_fs.hpp"
#include "target/live/seccomp_filter.hpp"

namespace memwalk {
namespace {

// What /proc/TID/status says of a thread's seccomp filters.
struct FilterStatus {
  pid_t process;
  uint64_t filters;

  static FilterStatus of(pid_t thread) {
    const ProcFields status = ProcFields::statusOf(thread);
    // Before Linux 5.9 there is only the mode.
    return {static_cast<pid_t>(status.number("Tgid").value_or(0)),
            status.number("Seccomp_filters").value_or(status.number("Seccomp") > 0U ? 1 : 0)};
  }
  auto operator<=>(const FilterStatus&) const = default;
};

// What has been learnt of filters. It outlasts a capture, so that `watch` need not learn it again.
class KnownFilters {
 public:
  static KnownFilters& instance() {
    static KnownFilters known;
    return known;
  }

  void expectOneMoreInCommands() { addedToCommands_ = 1; }
  // Whether the thread has a filter besides those that it shares with us, or got from us.
  bool isSandboxed(FilterStatus status) const { return status.filters > own_ + addedToCommands_; }

  void noteAllowsRestart(FilterStatus status) {
    const std::scoped_lock lock(lock_);
    allowingRestart_.insert(status);
  }
  bool allowsRestart(FilterStatus status) {
    const std::scoped_lock lock(lock_);
    return allowingRestart_.contains(status);
  }

 private:
  const uint64_t own_ = FilterStatus::of(getpid()).filters;
  std::atomic<uint64_t> addedToCommands_ = 0;
  std::mutex lock_;
  std::set<FilterStatus> allowingRestart_;
};

bool filtersMightForbid(const Thread& stopped, int64_t call) {
  const auto filters = readSeccompFilters(stopped.id());
  return !filters || !seccompAllows(*filters, stopped.arch(), call, stopped.syscallArguments(),
                                    stopped.programCounter());
}

}  // namespace

bool mightBeKilledFor(const Thread& thread, int64_t call) {
  return KnownFilters::instance().isSandboxed(FilterStatus::of(thread.id())) &&
         filtersMightForbid(thread, call);
}

bool mightBeKilledForRestart(pid_t thread) {
  KnownFilters& known = KnownFilters::instance();
  const FilterStatus status = FilterStatus::of(thread);
  return known.isSandboxed(status) && !known.allowsRestart(status);
}

bool mightBeKilledForRestart(const Thread& stopped) {
  KnownFilters& known = KnownFilters::instance();
  const FilterStatus status = FilterStatus::of(stopped.id());
  if (!known.isSandboxed(status)) return false;
  if (filtersMightForbid(stopped, stopped.arch().syscalls.restart)) return true;
  known.noteAllowsRestart(status);
  return false;
}

void expectOurFilterInCommands() { KnownFilters::instance().expectOneMoreInCommands(); }

}  // namespace memwalk
