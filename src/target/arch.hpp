#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.hpp"
#include "base/bytes.hpp"

namespace memwalk {

class Memory;

// All that depends on the target's architecture. Code above this layer reads these tables, and
// never asks which architecture it has.
struct Arch {
  static constexpr unsigned kNoRegister = ~0U;
  // The bits of a 64-bit pointer that hold the address, on every architecture here. Those above are
  // a tag: a lock-free container's counter, NaN-boxing's type, or arm64's top byte. It is a
  // constant because the scan applies it to every word.
  static constexpr uint64_t kAddressMask = (uint64_t{1} << 48) - 1;

  std::string_view name;
  uint16_t elfMachine;
  unsigned wordBytes;
  unsigned redZoneBytes;  // below the stack pointer, yet live
  // memwalk can run beside a process of this architecture. Of any other it reads only cores.
  bool isNative;
  // Calls pass their arguments by pushing them, so the stack pointer moves within a function.
  bool pushesArguments;

  struct AddressSpace {
    uint64_t end;                         // mmap goes higher only on request
    std::span<const uint64_t> pageSizes;  // that a kernel can be built with, ascending
    uint64_t absurdBytes;                 // a request this large is a negative number by mistake
    Range map32Bit = kAllAddresses;       // where MAP_32BIT puts a mapping
    Address goArenas;                     // where Go asks for its heap; null if anywhere
  } addressSpace;

  // Positions in the kernel's NT_PRSTATUS register set.
  struct Registers {
    unsigned count;
    unsigned programCounter;
    unsigned stackPointer;
    unsigned framePointer;
    unsigned threadPointer;  // kNoRegister: it is in the TLS register set
    unsigned tlsSegment;     // selects the entry there; kNoRegister if that set is the pointer
    unsigned syscallNumber;  // negative outside a system call, but see `rewoundInstruction`
    unsigned syscallResult;
    std::span<const unsigned> general;
    std::span<const unsigned> calleeSaved;
    std::span<const unsigned> byDwarfNumber;
    bool callsPreserveVectors = false;  // some vector registers are callee-saved

    // The reverse of `byDwarfNumber`.
    unsigned dwarfNumberOf(unsigned position) const;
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
    int64_t restart;
    std::span<const int64_t> epollWaits;
    uint32_t auditArch;                 // by which seccomp knows the architecture
    std::array<unsigned, 6> arguments;  // registers
    // The system-call instruction, for an architecture whose registers do not show that a call is
    // under way (arm64). There, the only sign of a call that a signal interrupted is that the
    // thread is back at this instruction, or just past it.
    std::string_view rewoundInstruction;
  } syscalls;

  // Byte offsets in a core's NT_PRSTATUS and NT_PRPSINFO notes, and the types of its other notes.
  struct CoreNotes {
    unsigned threadId;
    unsigned registers;
    unsigned processId;
    unsigned programName;
    uint32_t tlsType;
    uint32_t floatType;   // the note with the basic vector registers
    unsigned floatBytes;  // its size
  } coreNotes;

  // Byte offsets in glibc's thread descriptor.
  struct ThreadDescriptor {
    unsigned list;
    unsigned cancelFlags;
    // A descriptor is recognised by these words, each of which points at a fixed offset within it.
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

  // The few things that memwalk reads from machine code. See machine_code.hpp.
  struct Code {
    std::vector<Address> (*findReferences)(Bytes code, Address start, Range data);
    // These two are null where the frames of Mono's methods cannot be unwound.
    std::optional<uint64_t> (*jitFrameBytes)(Address method, const Memory& memory);
    bool (*followsCall)(Address address, const Memory& memory);
    // The first argument of the call that returns to `address`, if the instructions before it show
    // that. `registers` are the caller's, by DWARF's numbers. Null where such code is not read.
    std::optional<uint64_t> (*firstArgument)(Address address,
                                             std::span<const std::optional<uint64_t>> registers,
                                             const Memory& memory) = nullptr;
  } code;

  // Where a signal frame records the thread's last trap, in bytes from the stack pointer at
  // rt_sigreturn. Both are 0 where that is not read.
  struct TrapRecord {
    unsigned number = 0;
    unsigned address = 0;
  } trapRecord{};
};

// Null for an architecture that we cannot read.
const Arch* archOfMachine(unsigned elfMachine, unsigned wordBytes);
const Arch* archOfRegisterSet(size_t bytes);
// "x86-64, i386 and arm64", for a refusal.
std::string knownArchNames();

// The architecture of a process on this machine with words of this size.
const Arch& nativeArch(unsigned wordBytes);

}  // namespace memwalk
