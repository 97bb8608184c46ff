#pragma once

#include <vector>

#include "base/address.hpp"

struct Dwarf;

namespace memwalk {

// An array on a stack whose elements are too narrow to be pointers, or are floating-point.
struct LocalArray {
  Range range;
  bool isOfCharacters;  // a program may keep anything in one of these
};

// The registers from which a compiler locates a frame's variables.
struct FrameBases {
  Address callersStackPointer;
  Address stackPointer;
  Address framePointer;
};

// Those in scope at `code`, which is an address in the file of `dwarf`.
std::vector<LocalArray> findLocalArrays(Dwarf* dwarf, uint64_t code, const FrameBases& bases,
                                        unsigned wordBytes);

}  // namespace memwalk
