#include "target/arch.hpp"

#include <elf.h>
#include <linux/audit.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "base/text.hpp"
#include "target/call_arguments.hpp"
#include "target/machine_code.hpp"

namespace memwalk {
namespace {

using namespace std::string_view_literals;

using SelfPointer = Arch::ThreadDescriptor::SelfPointer;

constexpr unsigned kZero = Arch::kNoRegister;
constexpr std::array kOnlySmallPages = {4 * kKiB};

namespace amd64 {
// clang-format off
enum : unsigned { R15, R14, R13, R12, Rbp, Rbx, R11, R10, R9, R8, Rax, Rcx, Rdx, Rsi, Rdi, OrigRax,
                  Rip, Cs, Eflags, Rsp, Ss, FsBase, GsBase, Ds, Es, Fs, Gs, Count };
constexpr std::array<unsigned, 16> kGeneral = {R15, R14, R13, R12, Rbp, Rbx, R11, R10, R9, R8,
                                               Rax, Rcx, Rdx, Rsi, Rdi, GsBase};
constexpr std::array<unsigned, 19> kContext = {R8, R9, R10, R11, R12, R13, R14, R15, Rdi, Rsi, Rbp,
                                               Rbx, Rdx, Rax, Rcx, Rsp, Rip, Eflags, Cs};
constexpr std::array<unsigned, 17> kDwarf = {Rax, Rdx, Rcx, Rbx, Rsi, Rdi, Rbp, Rsp, R8, R9, R10,
                                             R11, R12, R13, R14, R15, Rip};
// clang-format on
constexpr std::array<unsigned, 6> kCalleeSaved = {R15, R14, R13, R12, Rbp, Rbx};
constexpr auto kSelfPointers = std::to_array<SelfPointer>({{0, 0}, {16, 0}});
constexpr auto kEpollWaits = std::to_array<int64_t>({232, 281, 441});

constexpr Arch kArch = {
    .name = "x86-64",
    .elfMachine = EM_X86_64,
    .wordBytes = 8,
    .redZoneBytes = 128,
    .isNative = true,
    .pushesArguments = false,
    .addressSpace = {.end = 0x7ffffffff000,
                     .pageSizes = kOnlySmallPages,
                     .absurdBytes = uint64_t{1} << 63,
                     .map32Bit = {{kGiB}, {2 * kGiB}},
                     .goArenas = {0xc000000000}},
    .registers = {Count, Rip, Rsp, Rbp, FsBase, Fs, OrigRax, Rax, kGeneral, kCalleeSaved, kDwarf},
    .syscalls = {.brk = 12,
                 .close = 3,
                 .exit = 60,
                 .exitGroup = 231,
                 .clone = 56,
                 .wait4 = 61,
                 .sigreturn = 15,
                 .futex = 202,
                 .munmap = 11,
                 .restart = 219,
                 .epollWaits = kEpollWaits,
                 .auditArch = AUDIT_ARCH_X86_64,
                 .arguments = {Rdi, Rsi, Rdx, R10, R8, R9}},
    .coreNotes = {.threadId = 32,
                  .registers = 112,
                  .processId = 24,
                  .programName = 40,
                  .tlsType = NT_386_TLS,
                  .floatType = NT_FPREGSET,
                  .floatBytes = 512},
    .threadDescriptor = {.list = 704, .cancelFlags = 776, .selfPointers = kSelfPointers},
    .tls = {.isAbove = false, .blockTable = 8},
    .injection = {.callCode = "\x0f\x05\xc3"sv,
                  .poppedWords = 0,
                  .sigreturnCode = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv,
                  .callInstruction = "\x0f\x05"sv,
                  .flagsRegister = Eflags,
                  .contextOffset = 40,
                  .context = kContext,
                  .vectorPointerOffset = 224,
                  .maskOffset = 296,
                  .legacyFloatBytes = 0},
    .code = {findAmd64References, amd64JitFrameBytes, followsAmd64Call, amd64FirstArgument},
    .trapRecord = {.number = 200, .address = 216},
};
}  // namespace amd64

namespace ia32 {
// clang-format off
enum : unsigned { Ebx, Ecx, Edx, Esi, Edi, Ebp, Eax, Ds, Es, Fs, Gs, OrigEax, Eip, Cs, Eflags, Esp,
                  Ss, Count };
constexpr std::array<unsigned, 19> kContext = {Gs, Fs, Es, Ds, Edi, Esi, Ebp, Esp, Ebx, Edx, Ecx,
                                               Eax, kZero, kZero, Eip, Cs, Eflags, Esp, Ss};
constexpr std::array<unsigned, 9> kDwarf = {Eax, Ecx, Edx, Ebx, Esp, Ebp, Esi, Edi, Eip};
// clang-format on
constexpr std::array<unsigned, 7> kGeneral = {Ebx, Ecx, Edx, Esi, Edi, Ebp, Eax};
constexpr std::array<unsigned, 4> kCalleeSaved = {Ebx, Esi, Edi, Ebp};
constexpr auto kSelfPointers = std::to_array<SelfPointer>({{0, 0}, {8, 0}});
constexpr auto kEpollWaits = std::to_array<int64_t>({256, 319, 441});

constexpr Arch kArch = {
    .name = "i386",
    .elfMachine = EM_386,
    .wordBytes = 4,
    .redZoneBytes = 0,
    .isNative = true,
    .pushesArguments = true,
    // A 32-bit process can have well over 2 GiB in one piece.
    .addressSpace = {.end = 0xffffe000, .pageSizes = kOnlySmallPages, .absurdBytes = 0xf0000000},
    .registers = {Count, Eip, Esp, Ebp, Arch::kNoRegister, Gs, OrigEax, Eax, kGeneral, kCalleeSaved,
                  kDwarf},
    .syscalls = {.brk = 45,
                 .close = 6,
                 .exit = 1,
                 .exitGroup = 252,
                 .clone = 120,
                 .wait4 = 114,
                 .sigreturn = 173,
                 .futex = 240,
                 .munmap = 91,
                 .restart = 0,
                 .epollWaits = kEpollWaits,
                 .auditArch = AUDIT_ARCH_I386,
                 .arguments = {Ebx, Ecx, Edx, Esi, Edi, Ebp}},
    .coreNotes = {.threadId = 24,
                  .registers = 72,
                  .processId = 12,
                  .programName = 28,
                  .tlsType = NT_386_TLS,
                  .floatType = NT_PRXFPREG,
                  .floatBytes = 512},
    .threadDescriptor = {.list = 96, .cancelFlags = 132, .selfPointers = kSelfPointers},
    .tls = {.isAbove = false, .blockTable = 4},
    .injection = {.callCode = "\xcd\x80\x5d\x5a\x59\xc3"sv,
                  .poppedWords = 3,
                  .sigreturnCode = "\xb8\xad\x00\x00\x00\xcd\x80"sv,
                  .callInstruction = "\xcd\x80"sv,
                  .flagsRegister = Eflags,
                  .contextOffset = 160,
                  .context = kContext,
                  .vectorPointerOffset = 236,
                  .maskOffset = 248,
                  .legacyFloatBytes = 112},
    .code = {findI386References, nullptr, nullptr, i386FirstArgument},
};
}  // namespace ia32

namespace arm64 {
enum : unsigned { X0, X1, X2, X3, X4, X5, X8 = 8, X19 = 19, X29 = 29, Sp = 31, Pc, State, Count };
constexpr auto kInOrder = [] {
  std::array<unsigned, Pc> positions{};
  std::iota(positions.begin(), positions.end(), 0U);
  return positions;
}();
constexpr auto kGeneral = std::span(kInOrder).first<Sp>();
constexpr auto kCalleeSaved = std::span(kInOrder).subspan<X19, 11>();
constexpr auto kSelfPointers = std::to_array<SelfPointer>({{784, 272}});  // to its first keys
constexpr auto kEpollWaits = std::to_array<int64_t>({22, 441});
constexpr std::array kPageSizes = {4 * kKiB, 16 * kKiB, 64 * kKiB};

constexpr Arch kArch = {
    .name = "arm64",
    .elfMachine = EM_AARCH64,
    .wordBytes = 8,
    .redZoneBytes = 0,
    .isNative = false,
    .pushesArguments = false,
    .addressSpace = {.end = 0x1000000000000,
                     .pageSizes = kPageSizes,
                     .absurdBytes = uint64_t{1} << 63,
                     .goArenas = {0x4000000000}},
    .registers = {Count, Pc, Sp, X29, Arch::kNoRegister, Arch::kNoRegister, X8, X0, kGeneral,
                  kCalleeSaved, kInOrder, true},
    .syscalls = {.brk = 214,
                 .close = 57,
                 .exit = 93,
                 .exitGroup = 94,
                 .clone = 220,
                 .wait4 = 260,
                 .sigreturn = 139,
                 .futex = 98,
                 .munmap = 215,
                 .restart = 128,
                 .epollWaits = kEpollWaits,
                 .auditArch = AUDIT_ARCH_AARCH64,
                 .arguments = {X0, X1, X2, X3, X4, X5},
                 .rewoundInstruction = "\x01\x00\x00\xd4"sv},
    .coreNotes = {.threadId = 32,
                  .registers = 112,
                  .processId = 24,
                  .programName = 40,
                  .tlsType = NT_ARM_TLS,
                  .floatType = NT_FPREGSET,
                  .floatBytes = 528},
    .threadDescriptor = {.list = 192, .cancelFlags = 264, .selfPointers = kSelfPointers},
    .tls = {.isAbove = true, .blockTable = 0},
    .code = {findArm64References},
};
}  // namespace arm64

constexpr std::array kKnown = {&amd64::kArch, &ia32::kArch, &arm64::kArch};

}  // namespace

unsigned Arch::Registers::dwarfNumberOf(unsigned position) const {
  return static_cast<unsigned>(std::ranges::find(byDwarfNumber, position) - byDwarfNumber.begin());
}

const Arch* archOfMachine(unsigned elfMachine, unsigned wordBytes) {
  for (const Arch* arch : kKnown) {
    if (arch->elfMachine == elfMachine && arch->wordBytes == wordBytes) return arch;
  }
  return nullptr;
}

const Arch* archOfRegisterSet(size_t bytes) {
  for (const Arch* arch : kKnown) {
    if (size_t{arch->registers.count} * arch->wordBytes == bytes) return arch;
  }
  return nullptr;
}

std::string knownArchNames() {
  std::vector<std::string> names;
  names.reserve(kKnown.size());
  for (const Arch* arch : kKnown) names.emplace_back(arch->name);
  return listed(names);
}

const Arch& nativeArch(unsigned wordBytes) { return wordBytes == 4 ? ia32::kArch : amd64::kArch; }

}  // namespace memwalk
