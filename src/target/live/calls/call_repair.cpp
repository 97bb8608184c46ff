#include "target/live/calls/call_repair.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "target/live/calls/remainder_routine.hpp"
#include "target/live/calls/sandbox.hpp"
#include "target/live/calls/stop_effect.hpp"
#include "target/live/tracee.hpp"

namespace memwalk {
namespace {

// The registers alone do not tell: they still name the call at the start of a signal handler.
bool isLeavingCall(const Thread& thread, const Memory& memory) {
  const Bytes instruction = asBytes(thread.arch().injection.callInstruction);
  const auto length = static_cast<unsigned>(instruction.size());
  return memory.integer(thread.programCounter() - length, length) == field(instruction, 0, length);
}

Thread restartCall(Thread thread) {
  thread.setGeneralRegister(thread.arch().registers.syscallResult, kRestartUnlessHandled);
  writeGeneralRegisters(thread);
  return thread;
}

Thread finishTransfer(Thread thread) {
  const TraceeMemory memory(thread);
  if (!BlockingCall::of(thread, memory) || !isLeavingCall(thread, memory)) return thread;
  // The routine's variables are about to change, so the thread must not depend on them meanwhile.
  if (std::optional<Thread> outside = leaveRemainderRoutine(thread, memory)) {
    thread = std::move(*outside);
    writeGeneralRegisters(thread);
  }
  const std::optional<BlockingCall> call = BlockingCall::of(thread, memory);
  if (!call) return thread;
  const auto rest = Remainder::of(*call, thread.syscallResult(), remainderScratch(thread), memory);
  const bool peeks = call->hasMessageFlag(MSG_PEEK) && call->hasMessageFlag(MSG_WAITALL);
  if (!rest && !peeks) return thread;
  const StopEffect effect = effectOfStop(*call, thread.id(), memory);
  if (effect.transfer != StopEffect::Transfer::Resumable || dispatchesOwnCalls(thread.id()))
    return thread;
  if (peeks) return restartCall(std::move(thread));
  const std::optional<Thread> inside = enterRemainderRoutine(thread, *call, *rest, effect, memory);
  return inside && writeGeneralRegisters(*inside) ? *inside : thread;
}

}  // namespace

Thread resumeInterruptedCall(Thread thread) {
  // An interrupted close has released its descriptor, which may be somebody else's by now.
  if (!thread.syscall() || thread.syscall() == thread.arch().syscalls.close) return thread;
  constexpr int64_t kGoOnThroughRestartSyscall = -516;
  const int64_t result = thread.syscallResult();
  if (result == -EINTR || (result == kGoOnThroughRestartSyscall && mightBeKilledForRestart(thread)))
    return restartCall(std::move(thread));
  return result > 0 ? finishTransfer(std::move(thread)) : thread;
}

std::optional<std::chrono::nanoseconds> deductFromCountdown(const Thread& thread,
                                                            std::chrono::nanoseconds held) {
  if (thread.syscallResult() != kRestartUnlessHandled) return std::nullopt;
  const TraceeMemory memory(thread);
  const std::optional<BlockingCall> call = BlockingCall::of(thread, memory);
  if (!call || call->signature.form != BlockingCall::Form::Countdown) return std::nullopt;
  const Address time{call->arguments.at(call->signature.timeout)};
  const TimeLayout layout(call->signature.unit, memory.wordBytes());
  std::optional<std::chrono::nanoseconds> left = layout.read(time, memory);
  if (!left || held <= held.zero()) return left;
  *left -= std::min(*left, held);
  memory.writeData(time, layout.encode(*left));
  return left;
}

}  // namespace memwalk
