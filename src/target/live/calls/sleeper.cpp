#include "target/live/calls/sleeper.hpp"

#include <thread>

#include "base/text.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/live/tracee_memory.hpp"

namespace memwalk {

using namespace std::chrono_literals;

std::optional<Thread> readSleepingThread(pid_t id, const Arch& arch) {
  const std::string text = readFile(procPath(id, "syscall")).value_or("");
  std::string_view rest = trimmed(text);
  const std::optional<uint64_t> number = parseNumber(takeUntil(rest, ' '));
  if (!number) return std::nullopt;
  const auto next = [&] {
    takeUntil(rest, 'x');
    return parseNumber(takeUntil(rest, ' '), 16).value_or(0);
  };
  std::array<uint64_t, 6> arguments{};
  for (uint64_t& argument : arguments) argument = next();
  Thread thread(id, arch, {std::vector<std::byte>(size_t{arch.registers.count} * arch.wordBytes)});
  thread.setSyscall(static_cast<int64_t>(*number), arguments, kRestartUnlessHandled);
  thread.setGeneralRegister(arch.registers.stackPointer, next());
  thread.setGeneralRegister(arch.registers.programCounter, next());
  return thread.isKernelWorker() ? std::nullopt : std::optional(std::move(thread));
}

ContextSwitches ContextSwitches::of(pid_t thread) {
  const ProcFields status = ProcFields::statusOf(thread);
  const std::string_view state = status.text("State");
  return {status.number("voluntary_ctxt_switches").value_or(0),
          status.number("nonvoluntary_ctxt_switches").value_or(0),
          state.starts_with('S') || state.starts_with('D')};
}

std::optional<Sleeper> Sleeper::find(pid_t id, const Arch& arch) {
  const TraceeMemory memory(id, arch.wordBytes);
  const auto isInBlockingCall = [&](const std::optional<Thread>& thread) {
    return thread ? BlockingCall::of(*thread, memory) : std::nullopt;
  };
  // Most threads are in no such call, and one read tells. For the others, the count must be from
  // before the registers.
  if (!isInBlockingCall(readSleepingThread(id, arch))) return std::nullopt;
  const ContextSwitches switches = ContextSwitches::of(id);
  std::optional<Thread> thread = readSleepingThread(id, arch);
  const std::optional<BlockingCall> call = isInBlockingCall(thread);
  if (!call || !switches.isAsleep) return std::nullopt;
  const StopEffect effect = effectOfStop(*call, id, memory);
  constexpr auto kNegligibleTimeout = 1ms;
  if (effect.transfer == StopEffect::Transfer::Unharmed && effect.timeout <= kNegligibleTimeout)
    return std::nullopt;
  return Sleeper{std::move(*thread), effect, switches};
}

std::vector<Sleeper> findSleepers(pid_t pid, const Arch& arch) {
  std::vector<Sleeper> sleepers;
  for (const pid_t id : numberedEntries(procPath(pid, "task"))) {
    if (std::optional<Sleeper> sleeper = Sleeper::find(id, arch))
      sleepers.push_back(std::move(*sleeper));
  }
  return sleepers;
}

// Polling one sleeper takes about 15 us.
std::chrono::nanoseconds timeBetweenLooks(size_t sleepers) {
  return 500us + static_cast<int64_t>(sleepers) * 100us;
}

void letLeaveCall(pid_t thread) {
  for (int looks = 0; looks < 5 && !ContextSwitches::of(thread).isAsleep; ++looks)
    std::this_thread::sleep_for(200us);
}

std::optional<pid_t> awaitWaking(std::span<const Sleeper> sleepers,
                                 std::chrono::nanoseconds patience) {
  for (const auto until = std::chrono::steady_clock::now() + patience;
       std::chrono::steady_clock::now() < until;
       std::this_thread::sleep_for(timeBetweenLooks(sleepers.size()))) {
    const auto woken = std::ranges::find_if_not(sleepers, &Sleeper::seemsAsleep);
    if (woken == sleepers.end()) continue;
    letLeaveCall(woken->thread.id());
    return woken->thread.id();
  }
  return std::nullopt;
}

}  // namespace memwalk
