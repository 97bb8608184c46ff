#include "analysis/crash/memory_fault.hpp"

#include <csignal>

#include "debuginfo/unwinder.hpp"

namespace memwalk {
namespace {

// A frame's code is its return address, or the byte before.
bool returnsFromSignal(const FrameState& frame, const Target& target) {
  const std::string_view code = target.arch->injection.sigreturnCode;
  return asText(target.image->view(Range::sized(frame.code, code.size() + 1))).find(code) !=
         std::string_view::npos;
}

std::optional<MemoryFault> findHandledFault(const Analysis& analysis) {
  constexpr uint64_t kProtectionFault = 13;
  constexpr uint64_t kPageFault = 14;
  const Target& target = analysis.target();
  const Arch::TrapRecord& record = target.arch->trapRecord;
  if (record.number == 0) return std::nullopt;
  bool isInterrupted = false;
  const std::vector<FrameState> frames =
      analysis.unwinder().frames(target.threads.front(), [&](const FrameState& frame) {
        return !std::exchange(isInterrupted, returnsFromSignal(frame, target));
      });
  if (frames.size() < 2 || !returnsFromSignal(frames[frames.size() - 2], target))
    return std::nullopt;
  const Address context = frames[frames.size() - 2].stackPointer;
  const uint64_t trap = target.image->word(context + record.number);
  if (trap != kPageFault && trap != kProtectionFault) return std::nullopt;
  MemoryFault fault{std::nullopt, frames.back().code, frames.back().stackPointer};
  for (const std::optional<uint64_t> value : frames.back().registers)
    fault.registers.push_back(value.value_or(0));
  if (trap == kPageFault) fault.address = target.image->pointer(context + record.address);
  return fault;
}

}  // namespace

std::optional<MemoryFault> findMemoryFault(const Analysis& analysis) {
  const Target& target = analysis.target();
  if (!target.hasCrashed() || !target.signalOrigin) return std::nullopt;
  if (!target.signalOrigin->isFromKernel()) return findHandledFault(analysis);
  if (target.fatalSignal != SIGSEGV && target.fatalSignal != SIGBUS) return std::nullopt;
  const Thread& thread = target.threads.front();
  MemoryFault fault{std::nullopt, thread.programCounter(), thread.stackPointer()};
  for (const unsigned position : target.arch->registers.general)
    fault.registers.push_back(thread.generalRegister(position));
  if (target.signalOrigin->code != SI_KERNEL) fault.address = target.signalOrigin->address;
  return fault;
}

}  // namespace memwalk
