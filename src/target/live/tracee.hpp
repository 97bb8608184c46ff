#pragma once

#include <sys/ptrace.h>

#include <csignal>
#include <cstdint>
#include <optional>

#include "target/thread.hpp"

// ptrace requests on one thread.
namespace memwalk {

// The signal of a system-call stop, under PTRACE_O_TRACESYSGOOD.
inline constexpr int kSyscallStop = SIGTRAP | 0x80;
// The kernel's -ERESTARTNOHAND. As the result of a call, it has the call made again, or else turns
// into EINTR if a signal handler runs first.
inline constexpr int64_t kRestartUnlessHandled = -514;

// Returns whether it worked; errno says why not.
bool traceRequest(__ptrace_request request, pid_t thread, uintptr_t data = 0);

// By its ELF note type. Empty if the thread has none, or is gone.
std::vector<std::byte> readRegisterSet(pid_t thread, uintptr_t type);
bool writeGeneralRegisters(const Thread& thread);

// The registers of a stopped thread; nothing if it was killed meanwhile.
std::optional<Thread> readStoppedThread(pid_t id);
// The same but quicker, as it reads only the general registers.
std::optional<Thread> glanceAtStoppedThread(pid_t id);

// Whether the thread uses syscall user dispatch, as Wine does. Before Linux 6.4 this is always
// false.
bool dispatchesOwnCalls(pid_t thread);

}  // namespace memwalk
