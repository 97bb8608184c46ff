#include "target/live/calls/remainder_routine.hpp"

#include <elf.h>

#include "target/elf_view.hpp"
#include "target/live/proc_fs.hpp"
#include "target/live/tracee.hpp"
#include "target/target.hpp"

namespace memwalk {

// The offsets follow RoutineWord. An interrupted recvmmsg leaves -ERESTARTSYS as its socket's next
// error, so that result is tried again.
asm(R"(
  .pushsection .rodata
kRoutine64:
0:  syscall
    cmp $-512, %rax
    je 1f
    test %rax, %rax
    jle 2f
    add %rax, (%rsp)
    cmp 8(%rsp), %rax
    jne 2f
    andq $0, 8(%rsp)
    mov 16(%rsp), %rsi
    mov 24(%rsp), %rdx
1:  mov 32(%rsp), %rax
    jmp 0b
2:  pop %rax
    add $40, %rsp
    pop %rdi; pop %rsi; pop %rdx; pop %r10; pop %r8; pop %r9
    mov (%rsp), %r11
    popfq
    pop %rcx
    lea 16 * 8 + 128(%rsp), %rsp
    notrack jmp *%rcx
kRoutine32:
  .code32
0:  int $0x80
    cmp $-512, %eax
    je 1f
    test %eax, %eax
    jle 2f
    add %eax, (%esp)
    cmp 4(%esp), %eax
    jne 2f
    andl $0, 4(%esp)
    mov 8(%esp), %ecx
    mov 12(%esp), %edx
1:  mov 16(%esp), %eax
    jmp 0b
2:  pop %eax
    add $20, %esp
    pop %ebx; pop %ecx; pop %edx; pop %esi; pop %edi; pop %ebp
    popfl
    ret $16 * 4
  .code64
kRoutinesEnd:
  .popsection
)");
extern "C" const std::byte kRoutine64, kRoutine32, kRoutinesEnd;

namespace {

enum RoutineWord : unsigned {
  Done,
  ResultBeforeSecondCall,  // 0 if there is none
  SecondCallsSecond,
  SecondCallsThird,
  Number,
  ProgramsNumber,
  ProgramsArguments,
  ProgramsFlags = ProgramsArguments + 6,
  ProgramsCounter,
  Scratch,
  RoutineWords = Scratch + Remainder::kScratchWords,
};
static_assert(Remainder::kScratchWords == 16, "the routine skips so many");

Bytes routineFor(const Arch& arch) {
  return arch.wordBytes == 8 ? Bytes(&kRoutine64, &kRoutine32) : Bytes(&kRoutine32, &kRoutinesEnd);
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
  return {module + used, (module + used).alignedUp(kPageBytes)};
}

std::optional<Address> placeRoutine(const Thread& thread, const TraceeMemory& memory) {
  Target process{.arch = &thread.arch()};
  process.readAuxiliaryVector(asBytes(readFile(procPath(thread.id(), "auxv")).value_or("")));
  const Bytes routine = routineFor(thread.arch());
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
                                            const Remainder& rest, const TraceeMemory& memory) {
  const Arch& arch = thread.arch();
  std::array<uint64_t, RoutineWords> words{};
  words[Done] = thread.syscallResult();
  if (rest.secondCall) {
    words[ResultBeforeSecondCall] = rest.secondCall->afterResult;
    words[SecondCallsSecond] = rest.secondCall->second;
    words[SecondCallsThird] = rest.secondCall->third;
  }
  words[Number] = call.number;
  words[ProgramsNumber] = thread.syscall().value();
  std::ranges::copy(thread.syscallArguments(), &words[ProgramsArguments]);
  words[ProgramsFlags] = thread.generalRegister(arch.injection.flagsRegister);
  words[ProgramsCounter] = thread.programCounter().value;
  std::ranges::copy(rest.scratch, &words[Scratch]);
  std::vector<std::byte> bytes(words.size() * arch.wordBytes);
  for (size_t i = 0; i < words.size(); ++i)
    setField(bytes, i * arch.wordBytes, arch.wordBytes, words[i]);

  const Address frame = thread.stackPointer() - routineFrameBytes(arch);
  const std::optional<Address> routine = placeRoutine(thread, memory);
  if (!routine || !memory.writeData(frame, bytes)) return std::nullopt;

  // As if the routine's first call had been interrupted, so that the kernel restarts it.
  Thread entered = thread;
  entered.setGeneralRegister(arch.registers.stackPointer, frame.value);
  entered.setGeneralRegister(arch.registers.programCounter,
                             routine->value + arch.injection.callInstruction.size());
  entered.setSyscall(call.number, rest.arguments, kRestartUnlessHandled);
  return entered;
}

std::optional<Thread> leaveRemainderRoutine(const Thread& thread, const Memory& memory) {
  const Arch& arch = thread.arch();
  if (!holdsBytes(thread.programCounter() - arch.injection.callInstruction.size(), routineFor(arch),
                  memory)) {
    return std::nullopt;
  }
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
