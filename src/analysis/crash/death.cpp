#include "analysis/crash/death.hpp"

#include <csignal>
#include <cstring>

#include "analysis/crash/bad_address.hpp"
#include "analysis/crash/failed_call.hpp"
#include "analysis/crash/recursion.hpp"
#include "analysis/target_code.hpp"
#include "debuginfo/symbolizer.hpp"
#include "debuginfo/unwinder.hpp"
#include "target/recorder_anchor.hpp"

namespace memwalk {
namespace {

// A call to where there is no code has made no frame, and its return address is on top of the
// stack.
std::vector<Address> unwindFirstThread(const Analysis& analysis, const JitCode& code) {
  const Target& target = analysis.target();
  Thread thread = target.threads.front();
  const Address here = thread.programCounter();
  const Region* region = target.regionAt(here);
  const Address back = target.image->pointer(thread.stackPointer());
  const auto followsCall = target.arch->code.followsCall;
  if ((region != nullptr && region->executable) || !target.hasCrashed() || followsCall == nullptr ||
      !followsCall(back, *target.image))
    return analysis.unwinder().unwind(thread, code);
  thread.setGeneralRegister(target.arch->registers.programCounter, back.value - 1);
  thread.setGeneralRegister(target.arch->registers.stackPointer,
                            thread.stackPointer().value + target.arch->wordBytes);
  std::vector<Address> addresses = analysis.unwinder().unwind(thread, code);
  addresses.insert(addresses.begin(), here);
  return addresses;
}

}  // namespace

std::vector<Frame> stackOfFirstThread(const Analysis& analysis, const JitCode& code) {
  std::vector<Frame> stack;
  for (const Address address : unwindFirstThread(analysis, code)) {
    if (isInPreloadedLibrary(analysis.target(), address)) continue;
    std::ranges::move(analysis.symbolizer().framesAt(address), std::back_inserter(stack));
    code.name(stack.back());
  }
  return stack;
}

std::optional<DeathReport> describeDeath(const Analysis& analysis) {
  const Target& target = analysis.target();
  const int signal = target.fatalSignal;
  // gcore notes the signal with which gdb stopped the process.
  if (signal <= 0 || signal >= NSIG || signal == SIGSTOP || target.threads.empty())
    return std::nullopt;
  const JitCode code = findJitCode(target, analysis.jitLog());
  const char* const name = sigabbrev_np(signal);  // a real-time signal has only a number
  DeathReport death{.signal = "SIG" + (name != nullptr ? name : std::to_string(signal)),
                    .thread = static_cast<uint64_t>(target.threads.front().id()),
                    .stack = stackOfFirstThread(analysis, code)};
  const std::optional<AbortMessage> message = findAbortMessage(analysis.program());
  if (message) {
    death.message = message->text;
    death.reason = message->reason;
  }
  const SignalOrigin origin = target.signalOrigin.value_or(SignalOrigin());
  if (origin.code == SI_USER && origin.sender > 0 && origin.sender != target.pid)
    death.sender = origin.sender;
  const std::optional<MemoryFault> fault = findMemoryFault(analysis);
  if (fault) death.fault = describeFault(analysis, *fault, code);
  if (fault && death.fault->kind == AddressKind::StackGuard) {
    death.recursion = findRecursion(analysis, fault->stackPointer);
  } else {
    death.call = findFailedCall(analysis, message);
  }
  // It is normal for the allocator itself to read free blocks.
  if (fault && !death.fault->block && !death.recursion && !death.call && !analysis.heap().walkBroke)
    death.readFrom = findFreedSource(analysis, *fault);
  return death;
}

}  // namespace memwalk
