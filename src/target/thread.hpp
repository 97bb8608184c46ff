#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/address.hpp"
#include "base/bytes.hpp"
#include "target/arch.hpp"
#include "target/memory.hpp"

namespace memwalk {

// The kernel's register sets, by their ELF note types. ptrace and core files share the formats.
struct RegisterSets {
  std::vector<std::byte> general;  // NT_PRSTATUS
  std::vector<std::byte> vector;   // NT_X86_XSTATE, or a subset of it, or NT_FPREGSET
  std::vector<std::byte> tls;      // NT_386_TLS or NT_ARM_TLS
};

// The registers of a thread that is not running.
class Thread {
 public:
  Thread(pid_t id, const Arch& arch, RegisterSets registers)
      : id_(id), arch_(&arch), registers_(std::move(registers)) {}

  pid_t id() const { return id_; }
  const Arch& arch() const { return *arch_; }
  const RegisterSets& registers() const { return registers_; }

  uint64_t generalRegister(unsigned position) const;
  void setGeneralRegister(unsigned position, uint64_t value);
  Address programCounter() const { return {generalRegister(arch_->registers.programCounter)}; }
  Address stackPointer() const { return {generalRegister(arch_->registers.stackPointer)}; }
  // Null if the thread has none, or the core does not say.
  Address threadPointer() const;
  void setThreadPointer(Address pointer);

  // The system call that the thread is in, if any.
  std::optional<int64_t> syscall() const;
  int64_t syscallResult() const { return signedRegister(arch_->registers.syscallResult); }
  std::array<uint64_t, 6> syscallArguments() const;
  void setSyscall(int64_t number, const std::array<uint64_t, 6>& arguments, int64_t result);
  // It was asleep in a system call, not merely on its way back from one.
  bool isBlocked() const;
  // It has called exit or _exit, which never return.
  bool isExiting() const;
  // One of io_uring's workers. It has its creator's thread pointer, and runs no code of the
  // program's.
  bool isKernelWorker() const { return !stackPointer() && !programCounter(); }
  bool isAwake() const { return !isBlocked() && !isExiting(); }
  // On an architecture whose registers do not show system calls, this looks at the thread's code to
  // see whether it is in one. Until then the thread counts as awake.
  void findRewoundCall(const Memory& memory);

 private:
  int64_t signedRegister(unsigned position) const;

  pid_t id_;
  const Arch* arch_;
  RegisterSets registers_;
  bool inRewoundCall_ = false;
};

// Removes io_uring's workers, which run none of the program's code.
void dropKernelWorkers(std::vector<Thread>& threads);

}  // namespace memwalk
