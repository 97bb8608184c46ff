#include "launch/traced_copy.hpp"

#include <thread>

#include "base/file.hpp"
#include "target/live/accounts/accounts.hpp"
#include "target/live/calls/call_repair.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"

namespace memwalk {

Target copyTracedProcess(const Thread& held, const CopyOptions& options) {
  using namespace std::chrono_literals;
  Target target{.source = Target::Source::Process, .pid = processOf(held.id()), .threads = {held}};
  ImageCopier copier(expectedCopyBytes(held.id(), options), options);

  std::vector<pid_t> others = numberedEntries(procPath(target.pid, "task"));
  std::erase(others, held.id());
  for (const pid_t id : others) {
    if (!glanceAtStoppedThread(id)) traceRequest(PTRACE_INTERRUPT, id);
  }
  const auto start = std::chrono::steady_clock::now();
  const auto deadline = start + 250ms;
  for (const pid_t id : others) {
    std::optional<Thread> thread;
    while (!(thread = readStoppedThread(id)) && !isDead(taskState(id)) &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(20us);
    }
    if (thread) {
      target.threads.push_back(std::move(*thread));
    } else if (!isDead(taskState(id))) {
      target.missingThreads = fmt::format("Thread {} did not stop", id);
    }
  }
  describeStoppedProcess(held.id(), options.detail, target);
  addLimits(held.id(), target);
  if (options.detail == Detail::Smaps) addAccounts(held.id(), target);
  if (options.detail == Detail::Maps) markLockedRegions(held.id(), target.regions);
  copier.copy(held.id(), target);
  ImageCopier::assemble(held.id(), {&copier, 1}, target);
  for (const Thread& thread : target.threads)
    deductFromCountdown(thread, std::chrono::steady_clock::now() - start);
  return target;
}

}  // namespace memwalk
