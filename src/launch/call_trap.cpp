#include "launch/call_trap.hpp"

#include <elf.h>
#include <sched.h>
#include <seccomp.h>

#include <csignal>
#include <memory>

#include "base/file.hpp"
#include "base/page_size.hpp"
#include "layout/preload.h"
#include "target/elf_view.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

using CallKind = KernelCall::Kind;

struct TrappedCall {
  const char* name;
  CallKind kind;
};

constexpr std::array kTrappedCalls = std::to_array<TrappedCall>({
    {"mmap", CallKind::Mmap},
    {"mmap2", CallKind::Mmap},
    {"mprotect", CallKind::Mprotect},
    {"pkey_mprotect", CallKind::Mprotect},
    {"mremap", CallKind::Mremap},
    {"munmap", CallKind::Munmap},
    {"madvise", CallKind::Madvise},
    {"brk", CallKind::Brk},
    {"mlock", CallKind::Mlock},
    {"mlock2", CallKind::Mlock},
    {"mlockall", CallKind::Mlockall},
    {"execve", CallKind::Exec},
    {"execveat", CallKind::Exec},
    {"fork", CallKind::Fork},
    {"vfork", CallKind::Fork},
    {"clone", CallKind::Fork},
    {"clone3", CallKind::Fork},
});

constexpr std::array<std::string_view, MEMWALK_MALLOC_CALLS> kMallocCalls = {
    "malloc",        "calloc",         "realloc", "memalign",
    "aligned_alloc", "posix_memalign", "valloc",  "pvalloc"};

bool isCall(const Thread& thread, const char* name) {
  return thread.syscall() ==
         seccomp_syscall_resolve_name_arch(thread.arch().syscalls.auditArch, name);
}

uint64_t cloneFlags(const Thread& thread, uint64_t firstArgument) {
  if (isCall(thread, "clone")) return firstArgument;
  if (isCall(thread, "clone3")) return ptrace(PTRACE_PEEKDATA, thread.id(), firstArgument, nullptr);
  return isCall(thread, "vfork") ? CLONE_VM : 0;
}

// The bytes that the program's segments map, and the writable ones among them. An execve that runs
// out of memory has already replaced the old program, so /proc shows the new one.
std::array<uint64_t, 4> sizesOfProgram(pid_t thread) {
  std::array<std::byte, kElfHeadBytes> head{};
  openRegular(procPath(thread, "exe")).readAt(0, head);
  std::array<uint64_t, 4> sizes{};
  const ElfView elf = ElfView::parse(head).value_or(ElfView());
  for (const ElfView::Segment& segment : elf.segments) {
    if (segment.type != PT_LOAD) continue;
    const uint64_t bytes = segment.range.end.alignedUp(hostPageBytes()) -
                           segment.range.start.alignedDown(hostPageBytes());
    sizes[0] += bytes;
    sizes[1] += (segment.flags & PF_W) != 0 ? bytes : 0;
  }
  return sizes;
}

int errorOf(const Thread& thread) {
  constexpr int64_t kLastError = 4095;
  const int64_t result = thread.syscallResult();
  return result < 0 && result >= -kLastError ? static_cast<int>(-result) : 0;
}

}  // namespace

int installCallTrap() {
  const std::unique_ptr<void, void (*)(void*)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                      seccomp_release);
  if (!filter) return ENOMEM;
  seccomp_arch_add(filter.get(), SCMP_ARCH_X86);
  seccomp_attr_set(filter.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
  seccomp_attr_set(filter.get(), SCMP_FLTATR_API_SYSRAWRC, 1);
  // Without this, older kernels slow the command down with a defence against speculation.
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_SSB, 1);
  for (const auto& [name, kind] : kTrappedCalls) {
    const int result = seccomp_rule_add(filter.get(), SCMP_ACT_TRACE(static_cast<uint32_t>(kind)),
                                        seccomp_syscall_resolve_name(name), 0);
    if (result != 0) return -result;
  }
  // The kernel requires no_new_privs, which disables set-uid, only of an unprivileged process. So
  // try without it first.
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_NNP, 0);
  if (seccomp_load(filter.get()) == 0) return 0;
  seccomp_attr_set(filter.get(), SCMP_FLTATR_CTL_NNP, 1);
  return -seccomp_load(filter.get());
}

std::optional<KernelCall::Kind> readTrap(pid_t thread) {
  unsigned long message = 0;
  // The command may have a filter of its own, with other messages.
  if (!traceRequest(PTRACE_GETEVENTMSG, thread, reinterpret_cast<uintptr_t>(&message)) ||
      message > static_cast<unsigned long>(CallKind::Fork)) {
    return std::nullopt;
  }
  const auto kind = static_cast<CallKind>(message);
  std::optional<Thread> caller =
      kind == CallKind::Fork ? glanceAtStoppedThread(thread) : std::nullopt;
  if (caller && isCall(*caller, "clone")) {
    const unsigned flags = caller->arch().syscalls.arguments[0];
    caller->setGeneralRegister(flags, caller->generalRegister(flags) & ~uint64_t{CLONE_UNTRACED});
    writeGeneralRegisters(*caller);
  }
  return kind;
}

std::variant<std::monostate, KernelCall, NullNotice> readRefusal(const Thread& thread,
                                                                 KernelCall::Kind kind) {
  KernelCall call{.kind = kind, .error = errorOf(thread)};
  for (size_t i = 0; i < call.arguments.size(); ++i)
    call.arguments[i] = thread.generalRegister(thread.arch().syscalls.arguments[i]);
  auto& [first, second, third, fourth] = call.arguments;

  if (kind == CallKind::Madvise && third - MEMWALK_NOTICE < kMallocCalls.size()) {
    uint64_t bytes = 0;
    return NullNotice{kMallocCalls[third - MEMWALK_NOTICE],
                      __builtin_mul_overflow(first, second, &bytes) ? UINT64_MAX : bytes};
  }
  if (kind == CallKind::Brk) {  // it has no errno, but leaves the break where it was
    call.oldBreak = {thread.generalRegister(thread.arch().registers.syscallResult)};
    call.error = first > call.oldBreak.value ? ENOMEM : 0;
  }
  const bool isLocking = kind == CallKind::Mlock || kind == CallKind::Mlockall;
  if (call.error != ENOMEM && call.error != EAGAIN && !(isLocking && call.error == EPERM))
    return {};
  if (kind == CallKind::Exec) call.arguments = sizesOfProgram(thread.id());
  if (kind == CallKind::Fork) {
    first = cloneFlags(thread, first);
    if ((first & CLONE_THREAD) != 0) call.kind = CallKind::NewThread;
  }
  return call;
}

}  // namespace memwalk
