#include "target/live/thread_pointers.hpp"

#include <map>

#include "base/text.hpp"
#include "target/live/proc_fs.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk {
namespace {

// As the process itself knows it, within its pid namespace.
pid_t innermostId(pid_t thread) {
  const ProcFields status = ProcFields::statusOf(thread);
  const std::string_view ids = status.text("NSpid");
  return static_cast<pid_t>(parseNumber(ids.substr(ids.rfind('\t') + 1)).value_or(thread));
}

}  // namespace

void findSleepersThreadPointers(Target& target) {
  std::map<pid_t, Thread*> wanted;
  for (Thread& thread : target.threads) {
    if (std::ranges::binary_search(target.sleepers, thread.id()))
      wanted[innermostId(thread.id())] = &thread;
  }
  if (wanted.empty()) return;
  const pid_t firstThread = innermostId(target.pid);
  forEachThreadDescriptor(target, [&](Address descriptor, std::optional<pid_t> id) {
    const auto found = wanted.find(id.value_or(firstThread));
    if (found == wanted.end()) return true;
    found->second->setThreadPointer(descriptor);
    wanted.erase(found);
    return !wanted.empty();
  });
}

}  // namespace memwalk
