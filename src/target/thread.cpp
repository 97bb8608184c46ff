#include "target/thread.hpp"

#include <cerrno>

namespace memwalk {
namespace {

constexpr size_t kDescriptorBytes = 16;  // struct user_desc: entry number, base, limit, flags

}  // namespace

uint64_t Thread::generalRegister(unsigned position) const {
  return field(registers_.general, uint64_t{position} * arch_->wordBytes, arch_->wordBytes);
}

void Thread::setGeneralRegister(unsigned position, uint64_t value) {
  setField(registers_.general, uint64_t{position} * arch_->wordBytes, arch_->wordBytes, value);
}

int64_t Thread::signedRegister(unsigned position) const {
  const uint64_t value = generalRegister(position);
  return arch_->wordBytes == 4 ? static_cast<int32_t>(value) : static_cast<int64_t>(value);
}

Address Thread::threadPointer() const {
  const Arch::Registers& layout = arch_->registers;
  if (layout.threadPointer != Arch::kNoRegister) return {generalRegister(layout.threadPointer)};
  if (layout.tlsSegment == Arch::kNoRegister) return {field(registers_.tls, 0, arch_->wordBytes)};

  const uint64_t entry = (generalRegister(layout.tlsSegment) & 0xffff) >> 3;
  for (size_t offset = 0; offset < registers_.tls.size(); offset += kDescriptorBytes) {
    if (field(registers_.tls, offset, 4) == entry) return {field(registers_.tls, offset + 4, 4)};
  }
  return {};
}

void Thread::setThreadPointer(Address pointer) {
  const Arch::Registers& layout = arch_->registers;
  if (layout.threadPointer != Arch::kNoRegister)
    return setGeneralRegister(layout.threadPointer, pointer.value);
  constexpr uint64_t kFirstTlsEntry = 12;
  constexpr uint64_t kUserPrivilege = 3;
  setGeneralRegister(layout.tlsSegment, kFirstTlsEntry << 3 | kUserPrivilege);
  registers_.tls.assign(kDescriptorBytes, {});
  setField(registers_.tls, 0, 4, kFirstTlsEntry);
  setField(registers_.tls, 4, 4, pointer.value);
}

void Thread::findRewoundCall(const Memory& memory) {
  const Bytes instruction = asBytes(arch_->syscalls.rewoundInstruction);
  const auto length = static_cast<unsigned>(instruction.size());
  const auto isAt = [&](Address at) {
    return length != 0 && memory.integer(at, length) == field(instruction, 0, length);
  };
  inRewoundCall_ =
      isAt(programCounter()) || (syscallResult() == -EINTR && isAt(programCounter() - length));
}

std::optional<int64_t> Thread::syscall() const {
  if (!arch_->syscalls.rewoundInstruction.empty() && !inRewoundCall_) return std::nullopt;
  const int64_t number = signedRegister(arch_->registers.syscallNumber);
  return number < 0 ? std::nullopt : std::optional(number);
}

std::array<uint64_t, 6> Thread::syscallArguments() const {
  std::array<uint64_t, 6> values{};
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = generalRegister(arch_->syscalls.arguments[i]);
  return values;
}

void Thread::setSyscall(int64_t number, const std::array<uint64_t, 6>& arguments, int64_t result) {
  setGeneralRegister(arch_->registers.syscallNumber, number);
  for (size_t i = 0; i < arguments.size(); ++i)
    setGeneralRegister(arch_->syscalls.arguments[i], arguments[i]);
  setGeneralRegister(arch_->registers.syscallResult, result);
}

bool Thread::isBlocked() const {
  constexpr int64_t kFirstRestartCode = 512;  // ERESTARTSYS
  constexpr int64_t kLastRestartCode = 516;   // ERESTART_RESTARTBLOCK
  const int64_t result = syscallResult();
  return syscall() && (inRewoundCall_ || result == -EINTR ||
                       (result <= -kFirstRestartCode && result >= -kLastRestartCode));
}

bool Thread::isExiting() const {
  return syscall() == arch_->syscalls.exitGroup || syscall() == arch_->syscalls.exit;
}

void dropKernelWorkers(std::vector<Thread>& threads) {
  std::erase_if(threads, [](const Thread& thread) { return thread.isKernelWorker(); });
}

}  // namespace memwalk
