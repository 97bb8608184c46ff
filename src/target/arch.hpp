#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace memwalk {

// What depends on the target's architecture, but for the reading of its machine code, which is in
// code_references.cpp.
struct Arch {
  static constexpr unsigned kNoRegister = ~0U;

  std::string_view name;
  uint16_t elfMachine;
  unsigned wordBytes;
  unsigned redZoneBytes;  // below the stack pointer, yet live
  uint64_t userSpaceEnd;  // what mmap hands out unasked

  // Positions in the kernel's NT_PRSTATUS register set.
  struct Registers {
    unsigned count;
    unsigned programCounter;
    unsigned stackPointer;
    unsigned threadPointer;  // kNoRegister: it is in the TLS register set
    unsigned tlsSegment;     // selects the entry there; kNoRegister if that set is the pointer
    unsigned syscallNumber;  // negative outside a system call, but see `rewoundInstruction`
    unsigned syscallResult;
    std::span<const unsigned> general;
    std::span<const unsigned> calleeSaved;
    std::span<const unsigned> byDwarfNumber;
  } registers;

  struct Syscalls {
    int64_t brk;
    int64_t close;
    int64_t exit;
    int64_t exitGroup;
    int64_t clone;
    int64_t wait4;
    int64_t sigreturn;
    int64_t futex;
    int64_t munmap;
    std::array<unsigned, 6> arguments;  // registers
    // Set where the registers do not say that a call is under way. All that shows of a call which
    // a signal broke into is that the thread is back at this instruction, or just past it.
    std::string_view rewoundInstruction;
  } syscalls;

  // Byte offsets in a core's NT_PRSTATUS and NT_PRPSINFO notes, and the types of its other notes.
  struct CoreNotes {
    unsigned threadId;
    unsigned registers;
    unsigned processId;
    unsigned programName;
    uint32_t tlsType;
  } coreNotes;

  // Byte offsets in glibc's thread descriptor.
  struct ThreadDescriptor {
    unsigned list;
    unsigned cancelFlags;
    // It is known by these words, each of which points at a part of it.
    struct SelfPointer {
      unsigned from;
      unsigned to;
    };
    std::span<const SelfPointer> selfPointers;
  } threadDescriptor;

  // Static TLS lies on one side of the thread pointer, and the descriptor on the other.
  struct Tls {
    bool isAbove;
    unsigned blockTable;  // the offset of the pointer to the table of the thread's TLS blocks
  } tls;

  // What it takes to have a thread make a system call and then put itself back as it was.
  // Empty for an architecture of which we read only cores.
  struct Injection {
    std::string_view callCode;  // makes the call, pops `poppedWords`, and returns
    unsigned poppedWords;
    std::string_view sigreturnCode;
    std::string_view callInstruction;
    unsigned flagsRegister;
    // The kernel's signal frame, in bytes from the stack pointer at rt_sigreturn.
    unsigned contextOffset;
    std::span<const unsigned> context;  // the register in each word; kNoRegister for zero
    unsigned vectorPointerOffset;
    unsigned maskOffset;
    unsigned legacyFloatBytes;  // these come before the vector registers
  } injection;
};

// Null for an architecture that we cannot read.
const Arch* archOfMachine(unsigned elfMachine, unsigned wordBytes);
const Arch* archOfRegisterSet(size_t bytes);
// "x86-64, i386 and arm64", for a refusal.
std::string knownArchNames();

// That of a process on this machine with words of this size.
const Arch& nativeArch(unsigned wordBytes);

}  // namespace memwalk
