#include "target/arch.hpp"

#include <elf.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>

namespace memwalk {
namespace {

std::pair<int64_t, int64_t> futexAndMunmapOf(unsigned machine, unsigned wordBytes) {
  const Arch::Syscalls& calls = archOfMachine(machine, wordBytes)->syscalls;
  return {calls.futex, calls.munmap};
}

// The foreign numbers are from the kernel's asm-generic/unistd.h and asm/unistd_32.h.
TEST(Arch, EachHasItsOwnSystemCallNumbers) {
  using Numbers = std::pair<int64_t, int64_t>;
  EXPECT_EQ(futexAndMunmapOf(EM_X86_64, 8), Numbers(SYS_futex, SYS_munmap));
  EXPECT_EQ(futexAndMunmapOf(EM_AARCH64, 8), Numbers(98, 215));
  EXPECT_EQ(futexAndMunmapOf(EM_386, 4), Numbers(240, 91));
}

// The numbers are from each architecture's ELF ABI.
TEST(Arch, KnowsTheDwarfNumbersOfItsStackAndFramePointers) {
  using Numbers = std::pair<unsigned, unsigned>;
  const auto numbersOf = [](unsigned machine, unsigned wordBytes) {
    const Arch::Registers& registers = archOfMachine(machine, wordBytes)->registers;
    return Numbers(registers.dwarfNumberOf(registers.stackPointer),
                   registers.dwarfNumberOf(registers.framePointer));
  };
  EXPECT_EQ(numbersOf(EM_X86_64, 8), Numbers(7, 6));
  EXPECT_EQ(numbersOf(EM_386, 4), Numbers(4, 5));
  EXPECT_EQ(numbersOf(EM_AARCH64, 8), Numbers(31, 29));
}

}  // namespace
}  // namespace memwalk
