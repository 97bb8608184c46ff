#include "target/live/fork/injection.hpp"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/page_size.hpp"
#include "base/zeros.hpp"
#include "target/live/access.hpp"
#include "target/live/fork/fork_check.hpp"
#include "target/live/fork/region_use.hpp"
#include "target/live/fork/seccomp_check.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/process_memory.hpp"
#include "target/live/tracee.hpp"
#include "target/thread_stacks.hpp"

namespace memwalk {
namespace {

constexpr int kCloneStop = SIGTRAP | PTRACE_EVENT_CLONE << 8;

// A thread in an rseq critical section cannot be used: the kernel would see it leave the section,
// and would not abort the section as it must.
bool isInRestartableSequence(const Thread& thread, const Memory& memory) {
  if (thread.syscall()) return false;
  __ptrace_rseq_configuration rseq{};
  if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, thread.id(), sizeof rseq, &rseq) < 0) return true;
  const auto integerAt = [&](uint64_t address) { return memory.integer({address}, 8).value_or(0); };
  const uint64_t sequence = rseq.rseq_abi_pointer == 0 ? 0 : integerAt(rseq.rseq_abi_pointer + 8);
  return sequence != 0 && Range::sized({integerAt(sequence + 8)}, integerAt(sequence + 16))
                              .contains(thread.programCounter());
}

bool isBlank(Range range, const ProcessMemory& memory) {
  const std::vector<PageRun> runs = memory.pages(range);
  return std::all_of(runs.begin(), runs.end(), [&](const PageRun& run) {
    std::vector<std::byte> contents(run.range.size());
    return memory.read(run.range.start, contents) && isAllZero(contents);
  });
}

// The top of some room that nothing is using. Just below the stack pointer will not do: that may be
// on a coroutine's small stack, with live frames beneath. So it is a part of the thread's own stack
// that it has never reached, with room for a signal handler below.
std::optional<Address> findRoomOnStack(const Thread& thread, const Target& target,
                                       const ProcessMemory& memory) {
  const uint64_t needed =
      roundUp(thread.registers().vector.size() + hostPageBytes(), hostPageBytes());
  const Region* first = thread.id() == target.pid ? target.regionAt(target.initialStack) : nullptr;
  const Range stack = first != nullptr ? first->range : ownStackOf(thread, target, memory);
  Range room =
      Range::sized(first != nullptr ? stack.start
                                    : (stack.start + stack.size() / 2).alignedDown(hostPageBytes()),
                   needed);
  const Region* region = target.regionAt(room.start);
  if (stack.size() < 96 * kKiB || region == nullptr || !region->writable ||
      !region->range.contains(room) || !isInheritedByFork(*region))
    return std::nullopt;
  const bool isNearUse =
      Range{stack.start, room.end + hostPageBytes()}.contains(thread.stackPointer());
  if (!isNearUse && isBlank(room, memory)) return room.end;
  // The first stack grows when it is read.
  std::array<std::byte, 1> probe{};
  const bool grows = first != nullptr &&
                     overlapping(target.regions, {stack.start - 2 * kMiB, stack.start}).empty() &&
                     File::open(procPath(thread.id(), "mem"))
                             .readAt((stack.start - needed - hostPageBytes()).value, probe) == 1;
  return grows ? std::optional(stack.start - hostPageBytes()) : std::nullopt;
}

}  // namespace

std::optional<Injection> Injection::prepare(StoppedProcess& process, const Target& target,
                                            const Gadgets& gadgets) {
  std::vector<Thread> threads = process.threads();
  std::stable_partition(threads.begin(), threads.end(), std::mem_fn(&Thread::isBlocked));
  for (Thread& thread : threads) {
    const ProcessMemory memory(thread.id(), target.arch->wordBytes);
    const std::optional<Address> room = findRoomOnStack(thread, target, memory);
    if (room && &thread.arch() == target.arch && !process.isAboutToTakeSignal(thread.id()) &&
        !isInRestartableSequence(thread, memory) && !dispatchesOwnCalls(thread.id()) &&
        !whyNotFork(ForkFacts::ofThread(thread.id())) && !whySeccompForbidsFork(thread, gadgets)) {
      return Injection(process, std::move(thread), *room, gadgets);
    }
  }
  return std::nullopt;
}

Injection::Injection(StoppedProcess& process, Thread thread, Address room, const Gadgets& gadgets)
    : process_(&process),
      thread_(std::move(thread)),
      gadgets_(gadgets),
      memory_(open(procPath(thread_.id(), "mem").c_str(), O_RDWR | O_CLOEXEC)) {
  require(memory_ &&
          ptrace(PTRACE_GETSIGMASK, thread_.id(), sizeof signalMask_, &signalMask_) == 0);
  const auto isThere = [&](Address address, std::string_view code) {
    std::vector<std::byte> actual(code.size());
    memory_.readAt(address.value, actual);
    return asText(actual) == code;
  };
  const Arch::Injection& layout = thread_.arch().injection;
  if (!isThere(gadgets.call, layout.callCode) ||
      !isThere(gadgets.sigreturn, layout.sigreturnCode)) {
    refuseFork(thread_.id(), "its code is not what its files say");
  }
  frames_ = ReturnFrames::build(room, thread_, signalMask_,
                                readRegisterSet(thread_.id(), NT_FPREGSET), gadgets);
}

void Injection::require(bool succeeded) const {
  if (!succeeded) failAccess(thread_.id(), errno);
}

void Injection::setSignalMask(uint64_t mask) const {
  require(ptrace(PTRACE_SETSIGMASK, thread_.id(), sizeof mask, &mask) == 0);
}

std::optional<Injection::Result> Injection::call(const InjectedCall& wanted) {
  // Only now are all of the call's arguments known.
  if (whySeccompForbids(thread_, gadgets_, {&wanted, 1})) return std::nullopt;
  std::vector<std::byte> overwritten(frames_.bytes.size());
  require(memory_.readAt(frames_.start.value, overwritten) == overwritten.size());
  require(memory_.writeAt(frames_.start.value, frames_.bytes));
  // Without TRACESYSGOOD, our death at a system-call stop would send it a SIGTRAP.
  require(
      traceRequest(PTRACE_SETOPTIONS, thread_.id(), PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE));

  // Signals are blocked so that a child can run no handler. Only a thread that is already on its
  // way to sigreturn would unblock them without us.
  const Thread prepared = preparedToCall(thread_, gadgets_, frames_.resumeStack, wanted);
  Thread returning = prepared;
  returning.setGeneralRegister(thread_.arch().registers.programCounter, gadgets_.sigreturn.value);
  returning.setGeneralRegister(thread_.arch().registers.stackPointer, frames_.resumeFrame.value);
  require(writeGeneralRegisters(returning));
  setSignalMask(signalMask_ |
                ~(uint64_t{1} << (SIGSYS - 1)));  // a forced SIGSYS kills if it is blocked
  require(writeGeneralRegisters(prepared));

  const std::optional<Result> result = runToEndOfCall();

  require(writeGeneralRegisters(returning));
  setSignalMask(signalMask_);
  require(process_->restore(thread_));
  require(memory_.writeAt(frames_.start.value, overwritten));
  return result;
}

std::optional<Injection::Result> Injection::runToEndOfCall() {
  constexpr int64_t kTryAgain = -513;  // ERESTARTNOINTR
  const pid_t id = thread_.id();
  if (const int stop = process_->advance(id, PTRACE_SYSCALL); stop != kSyscallStop) {
    siginfo_t signal{};
    traceRequest(PTRACE_GETSIGINFO, id, reinterpret_cast<uintptr_t>(&signal));
    if (stop == SIGSYS && signal.si_code > 0) process_->discardSignal(id);  // our call raised it
    return std::nullopt;
  }
  unsigned long child = 0;
  if (process_->advance(id, PTRACE_SYSCALL) == kCloneStop) {
    require(traceRequest(PTRACE_GETEVENTMSG, id, reinterpret_cast<uintptr_t>(&child)));
    process_->advance(id, PTRACE_SYSCALL);
  }
  // Put the thread back in the kind of stop that it was in, from which the kernel restarts an
  // interrupted call.
  require(traceRequest(PTRACE_INTERRUPT, id));
  process_->advance(id, PTRACE_CONT);
  const std::optional<Thread> after = readStoppedThread(id);
  require(after.has_value());
  if (after->syscallResult() == kTryAgain) return std::nullopt;
  return Result{after->syscallResult(), static_cast<pid_t>(child)};
}

}  // namespace memwalk
