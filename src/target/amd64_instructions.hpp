#pragma once

#include <optional>
#include <vector>

#include "target/memory.hpp"

namespace memwalk::x86 {

// One of the few instructions with which compilers set up a call. Registers go by their numbers in
// machine code.
struct Instruction {
  enum class Kind {
    Compute,  // target = operand, where operand = base + (index << scale) + displacement
    Load,     // target = the word at operand
    Store,    // the word at operand = target, or a constant if that is unset
    Other,    // it changes `target`, if that is set, and no memory
  };

  Kind kind;
  Range bytes;
  std::optional<unsigned> target;
  std::optional<unsigned> base;  // unset for the end of the instruction
  std::optional<unsigned> index;
  unsigned scale = 0;
  int64_t displacement = 0;
};

// The instructions that can run just before the one at `address`: the one that ends there, and long
// jumps to it. Empty if the first is of another kind. Reading backwards can mistake the end of one
// instruction for another, so the caller checks what it concludes.
std::vector<Instruction> instructionsBefore(Address address, const Memory& memory);

}  // namespace memwalk::x86
