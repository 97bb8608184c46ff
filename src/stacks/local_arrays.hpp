#pragma once

#include <vector>

#include "base/address.hpp"

struct Dwarf;

namespace memwalk {

// The registers from which a compiler locates a frame's variables.
struct FrameBases {
  Address callersStackPointer;
  Address stackPointer;
  Address framePointer;
};

// The arrays of characters, narrow integers or floating-point numbers that are in scope at `code`,
// which is an address in the file of `dwarf`.
std::vector<Range> findLocalArrays(Dwarf* dwarf, uint64_t code, const FrameBases& bases,
                                   unsigned wordBytes);

}  // namespace memwalk
