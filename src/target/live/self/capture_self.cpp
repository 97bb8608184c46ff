#include "target/live/self/capture_self.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include "target/core/core_file.hpp"
#include "target/live/memory_budget.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/self/copy_from_fork.hpp"
#include "target/live/self/forked_child.hpp"
#include "target/scratch_file.hpp"
#include "target/snapshot/snapshot_writer.hpp"

namespace memwalk {
namespace {

File fileForCopy(const Target& target, const CopyOptions& options) {
  File file;
  if (target.image->written().bytes() <= memoryBudget() / 2)
    file = File(memfd_create("memwalk", MFD_CLOEXEC));
  return file ? std::move(file) : createScratchFile(options.scratchDirectory);
}

void helpParent(const Channel& channel, pid_t parent, const CopyOptions& options,
                ConsistencyCheck& check) {
  bool needsPermission = !File::open(procPath(parent, "mem"));
  if (!channel.sendValue(needsPermission) || !channel.receiveValue(needsPermission)) return;
  try {
    const Target target =
        captureProcess(parent, options, {.longest = PauseOptions::kUnbounded}, check);
    NewFile copy(fileForCopy(target, options), "the copy of this process");
    writeSnapshot(target, copy);
    channel.send(asBytes("copied"), copy.file());
  } catch (const std::exception& error) {
    channel.send(asBytes(error.what()));
  }
}

// The copy, or else why there is none. The message is not on the heap, which may be copied next.
struct HelperOutcome {
  File copy;
  std::array<std::byte, 512> message{};

  std::string_view reason() const {
    const std::string_view text = cString(message);
    return text.empty() ? "it was killed" : text.substr(0, text.find(". "));
  }
};

HelperOutcome askHelper(const CopyOptions& options, ConsistencyCheck& check) {
  const pid_t self = getpid();
  const ForkedChild helper(
      [&](const Channel& channel) { helpParent(channel, self, options, check); });
  // PR_SET_PTRACER replaces any tracer that the program itself has allowed, so it is called only if
  // needed.
  bool needsPermission = false;
  if (helper.channel().receiveValue(needsPermission) && needsPermission)
    prctl(PR_SET_PTRACER, helper.pid());
  helper.channel().sendValue(needsPermission);
  HelperOutcome outcome;
  helper.channel().receive(outcome.message, &outcome.copy);
  return outcome;
}

Target openHelpersCopy(const File& copy, const CopyOptions& options) {
  Target target = openCore(fmt::format("/proc/thread-self/fd/{}", copy.descriptor()),
                           {.scratchDirectory = options.scratchDirectory});
  target.source = Target::Source::Process;
  // No call preserves the vector registers, so what the caller left in them is dead.
  for (Thread& thread : target.threads) {
    if (thread.id() == gettid())
      thread = Thread(thread.id(), thread.arch(), {thread.registers().general});
  }
  return target;
}

}  // namespace

Target captureSelf(const CopyOptions& options, ConsistencyCheck& check) {
  constexpr int kMostForks = 5;
  static std::mutex oneTracerAtATime;
  const std::scoped_lock lock(oneTracerAtATime);

  const HelperOutcome outcome = askHelper(options, check);
  if (outcome.copy) return openHelpersCopy(outcome.copy, options);
  for (int number = 1;; ++number) {
    Target target = copyFromFork(options);
    target.missingThreads = fmt::format(
        "A helper could not attach ({}), and a fork lacks the other threads", outcome.reason());
    if (check.accepts(target) || number == kMostForks) return target;
  }
}

}  // namespace memwalk
