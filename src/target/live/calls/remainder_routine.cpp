#include "target/live/calls/remainder_routine.hpp"

#include <elf.h>
#include <poll.h>

#include "base/page_size.hpp"
#include "target/elf_view.hpp"
#include "target/live/calls/sandbox.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/target.hpp"

namespace memwalk {

// The offsets follow RoutineWord.
//
// It polls before each call, since a call that has moved nothing yet differs from one that has
// moved a part: SA_RESTART would restart it, and it would use up a socket's error or raise SIGPIPE.
// An interrupted recvmmsg leaves -ERESTARTSYS as its socket's next error, so that is tried again.
asm(R"(
  .pushsection .rodata
kRoutine64:
    cmpw $0, 4*8+4(%rsp)
    je 1f
    lea 4*8(%rsp), %rdi
    mov $1, %esi
    mov 7*8(%rsp), %edx
    mov $7, %eax
    syscall
kAfterPoll64:
    test %rax, %rax
    jle 2f
    mov 4*8+6(%rsp), %ax
    test %ax, 6*8(%rsp)
    jnz 2f
1:  mov 8*8(%rsp), %eax
    mov 9*8(%rsp), %rdi; mov 10*8(%rsp), %rsi; mov 11*8(%rsp), %rdx
    mov 12*8(%rsp), %r10; mov 13*8(%rsp), %r8; mov 14*8(%rsp), %r9
    syscall
kAfterCall64:
    cmp $-512, %rax
    je 1b
    test %rax, %rax
    jle 2f
    add %rax, (%rsp)
    cmp 1*8(%rsp), %rax
    jne 2f
    andq $0, 1*8(%rsp)
    mov 2*8(%rsp), %rax; mov %rax, 10*8(%rsp)
    mov 3*8(%rsp), %rax; mov %rax, 11*8(%rsp)
    jmp kRoutine64
2:  pop %rax
    add $15*8, %rsp
    pop %rdi; pop %rsi; pop %rdx; pop %r10; pop %r8; pop %r9
    mov (%rsp), %r11
    popfq
    pop %rcx
    lea 16*8 + 128(%rsp), %rsp
    notrack jmp *%rcx
  .code32
kRoutine32:
    cmpw $0, 4*4+4(%esp)
    je 1f
    lea 4*4(%esp), %ebx
    mov $1, %ecx
    mov 7*4(%esp), %edx
    mov $168, %eax
    int $0x80
kAfterPoll32:
    test %eax, %eax
    jle 2f
    mov 4*4+6(%esp), %ax
    test %ax, 6*4(%esp)
    jnz 2f
1:  mov 8*4(%esp), %eax
    mov 9*4(%esp), %ebx; mov 10*4(%esp), %ecx; mov 11*4(%esp), %edx
    mov 12*4(%esp), %esi; mov 13*4(%esp), %edi; mov 14*4(%esp), %ebp
    int $0x80
kAfterCall32:
    cmp $-512, %eax
    je 1b
    test %eax, %eax
    jle 2f
    add %eax, (%esp)
    cmp 1*4(%esp), %eax
    jne 2f
    andl $0, 1*4(%esp)
    mov 2*4(%esp), %eax; mov %eax, 10*4(%esp)
    mov 3*4(%esp), %eax; mov %eax, 11*4(%esp)
    jmp kRoutine32
2:  pop %eax
    add $15*4, %esp
    pop %ebx; pop %ecx; pop %edx; pop %esi; pop %edi; pop %ebp
    popfl
    ret $16*4
  .code64
kRoutinesEnd:
  .popsection
)");
extern "C" const std::byte kRoutine64, kAfterPoll64, kAfterCall64, kRoutine32, kAfterPoll32,
    kAfterCall32, kRoutinesEnd;

namespace {

enum RoutineWord : unsigned {
  Done,
  ResultBeforeSecondCall,  // 0 if there is none
  SecondCallsSecond,
  SecondCallsThird,
  PollEntry,  // a struct pollfd, which is two words on i386
  FatalEvents = PollEntry + 2,
  PollTimeout,
  Number,
  Arguments,
  ProgramsNumber = Arguments + 6,
  ProgramsArguments,
  ProgramsFlags = ProgramsArguments + 6,
  ProgramsCounter,
  Scratch,
  RoutineWords = Scratch + Remainder::kScratchWords,
};
static_assert(ProgramsArguments == 16 && Remainder::kScratchWords == 16,
              "the routine's code has these counts in it");

struct Routine {
  Bytes code;
  ptrdiff_t afterPoll;
  ptrdiff_t afterCall;
  int64_t pollNumber;
};

Routine routineFor(const Arch& arch) {
  if (arch.wordBytes == 8)
    return {
        {&kRoutine64, &kRoutine32}, &kAfterPoll64 - &kRoutine64, &kAfterCall64 - &kRoutine64, 7};
  return {
      {&kRoutine32, &kRoutinesEnd}, &kAfterPoll32 - &kRoutine32, &kAfterCall32 - &kRoutine32, 168};
}

uint64_t routineFrameBytes(const Arch& arch) {
  return uint64_t{RoutineWords} * arch.wordBytes + arch.redZoneBytes;
}

bool holdsBytes(Address at, Bytes wanted, const Memory& memory) {
  std::vector<std::byte> actual(wanted.size());
  return memory.read(at, actual) && asText(actual) == asText(wanted);
}

// What follows a module's code in its last page. The vDSO's section headers are mapped there too,
// and debuggers read them.
Range paddingAfterCode(Address module, bool isVdso, const Memory& memory) {
  std::array<std::byte, kKiB> head{};
  const std::optional<ElfView> elf =
      module && memory.read(module, head) ? ElfView::parse(head) : std::nullopt;
  if (!elf || elf->segments.empty()) return {};
  const auto code = std::ranges::find_if(elf->segments, [](const ElfView::Segment& segment) {
    return segment.type == PT_LOAD && (segment.flags & PF_X) != 0;
  });
  if (code == elf->segments.end() || elf->segments.front().range.start) return {};
  const auto endOfSections = [&]<class Header>(Header header) {
    std::memcpy(&header, head.data(), sizeof header);
    return header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  };
  uint64_t used = code->range.end.value;
  if (isVdso) {
    used = std::max(
        used, elf->wordBytes == 8 ? endOfSections(Elf64_Ehdr()) : endOfSections(Elf32_Ehdr()));
  }
  return {module + used, (module + used).alignedUp(hostPageBytes())};
}

std::optional<Address> placeRoutine(const Thread& thread, const TraceeMemory& memory) {
  Target process{.arch = &thread.arch()};
  process.readAuxiliaryVector(asBytes(readFile(procPath(thread.id(), "auxv")).value_or("")));
  const Bytes routine = routineFor(thread.arch()).code;
  for (const Address module : {process.vdso, process.loader}) {
    const Range padding = paddingAfterCode(module, module == process.vdso, memory);
    if (padding.size() < routine.size()) continue;
    const Address place = padding.end - routine.size();
    if (holdsBytes(place, routine, memory) ||
        (holdsBytes(place, std::vector<std::byte>(routine.size()), memory) &&
         memory.writeCode(place, routine))) {
      return place;
    }
  }
  return std::nullopt;
}

}  // namespace

Address remainderScratch(const Thread& thread) {
  return thread.stackPointer() - routineFrameBytes(thread.arch()) +
         Scratch * thread.arch().wordBytes;
}

std::optional<Thread> enterRemainderRoutine(const Thread& thread, const BlockingCall& call,
                                            const Remainder& rest, const StopEffect& effect,
                                            const TraceeMemory& memory) {
  const Arch& arch = thread.arch();
  const Routine routine = routineFor(arch);
  const bool polls = effect.readiness.wanted != 0 && !mightBeKilledFor(thread, routine.pollNumber);
  std::array<uint64_t, RoutineWords> words{};
  words[Done] = thread.syscallResult();
  if (rest.secondCall) {
    words[ResultBeforeSecondCall] = rest.secondCall->afterResult;
    words[SecondCallsSecond] = rest.secondCall->second;
    words[SecondCallsThird] = rest.secondCall->third;
  }
  words[FatalEvents] = effect.readiness.fatal;
  words[PollTimeout] =
      effect.timeout
          ? std::min<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(*effect.timeout).count(),
                              INT32_MAX)
          : -1;
  words[Number] = call.number;
  std::ranges::copy(rest.arguments, &words[Arguments]);
  words[ProgramsNumber] = thread.syscall().value();
  std::ranges::copy(thread.syscallArguments(), &words[ProgramsArguments]);
  words[ProgramsFlags] = thread.generalRegister(arch.injection.flagsRegister);
  words[ProgramsCounter] = thread.programCounter().value;
  std::ranges::copy(rest.scratch, &words[Scratch]);
  std::vector<std::byte> bytes(words.size() * arch.wordBytes);
  for (size_t i = 0; i < words.size(); ++i)
    setField(bytes, i * arch.wordBytes, arch.wordBytes, words[i]);
  const uint64_t pollEntry = uint64_t{PollEntry} * arch.wordBytes;
  setField(bytes, pollEntry + offsetof(pollfd, fd), 4, call.descriptor());
  setField(bytes, pollEntry + offsetof(pollfd, events), 2, polls ? effect.readiness.wanted : 0);

  const Address frame = thread.stackPointer() - routineFrameBytes(arch);
  const std::optional<Address> start = placeRoutine(thread, memory);
  if (!start || !memory.writeData(frame, bytes)) return std::nullopt;

  // As if the routine's first call had been interrupted, so that the kernel restarts it.
  Thread entered = thread;
  entered.setGeneralRegister(arch.registers.stackPointer, frame.value);
  if (polls) {
    entered.setGeneralRegister(arch.registers.programCounter, start->value + routine.afterPoll);
    entered.setSyscall(routine.pollNumber, {frame.value + pollEntry, 1, words[PollTimeout]},
                       kRestartUnlessHandled);
  } else {
    entered.setGeneralRegister(arch.registers.programCounter, start->value + routine.afterCall);
    entered.setSyscall(call.number, rest.arguments, kRestartUnlessHandled);
  }
  return entered;
}

std::optional<Thread> leaveRemainderRoutine(const Thread& thread, const Memory& memory) {
  const Arch& arch = thread.arch();
  const Routine routine = routineFor(arch);
  if (!holdsBytes(thread.programCounter() - routine.afterCall, routine.code, memory))
    return std::nullopt;
  const auto word = [&](unsigned position) {
    return memory.word(thread.stackPointer() + position * arch.wordBytes);
  };
  std::array<uint64_t, 6> arguments{};
  for (unsigned i = 0; i < arguments.size(); ++i) arguments.at(i) = word(ProgramsArguments + i);
  Thread left = thread;
  left.setGeneralRegister(arch.registers.stackPointer,
                          thread.stackPointer().value + routineFrameBytes(arch));
  left.setGeneralRegister(arch.registers.programCounter, word(ProgramsCounter));
  left.setGeneralRegister(arch.injection.flagsRegister, word(ProgramsFlags));
  left.setSyscall(static_cast<int64_t>(word(ProgramsNumber)), arguments,
                  static_cast<int64_t>(word(Done)) + thread.syscallResult());
  return left;
}

}  // namespace memwalk
