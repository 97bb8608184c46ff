#include "target/live/tracee.hpp"

#include <elf.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace memwalk {

std::vector<std::byte> readRegisterSet(pid_t thread, uintptr_t type) {
  std::array<std::byte, 16 * kKiB> buffer;
  iovec wanted{buffer.data(), buffer.size()};
  if (ptrace(PTRACE_GETREGSET, thread, type, &wanted) != 0) return {};
  return {buffer.begin(), buffer.begin() + static_cast<ptrdiff_t>(wanted.iov_len)};
}

bool writeGeneralRegisters(const Thread& thread) {
  std::vector<std::byte> registers = thread.registers().general;
  iovec given{registers.data(), registers.size()};
  return ptrace(PTRACE_SETREGSET, thread.id(), uintptr_t{NT_PRSTATUS}, &given) == 0;
}

bool traceRequest(__ptrace_request request, pid_t thread, uintptr_t data) {
  return ptrace(request, thread, nullptr, data) == 0;
}

std::optional<Thread> glanceAtStoppedThread(pid_t id) {
  RegisterSets registers{.general = readRegisterSet(id, NT_PRSTATUS)};
  if (registers.general.empty()) return std::nullopt;
  const Arch* const arch = archOfRegisterSet(registers.general.size());
  if (arch == nullptr) throw Error("thread {} is neither x86-64 nor i386.", id);
  return Thread(id, *arch, std::move(registers));
}

std::optional<Thread> readStoppedThread(pid_t id) {
  const std::optional<Thread> glance = glanceAtStoppedThread(id);
  if (!glance) return std::nullopt;
  const Arch* const arch = &glance->arch();
  RegisterSets registers = glance->registers();
  registers.vector = readRegisterSet(id, NT_X86_XSTATE);
  if (registers.vector.empty()) registers.vector = readRegisterSet(id, NT_FPREGSET);
  if (arch->registers.threadPointer == Arch::kNoRegister) {
    registers.tls = readRegisterSet(id, NT_386_TLS);
  }
  return Thread(id, *arch, std::move(registers));
}

bool dispatchesOwnCalls(pid_t thread) {
  constexpr auto kGetDispatchConfiguration = 0x4211;
  std::array<uint64_t, 4> configuration{};
  return syscall(SYS_ptrace, kGetDispatchConfiguration, thread, sizeof configuration,
                 configuration.data()) == 0 &&
         configuration.front() != 0;
}

}  // namespace memwalk
