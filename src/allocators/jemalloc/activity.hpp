#pragma once

#include "debuginfo/program.hpp"

// A tcache has no lock, and blocks go to and from it outside the arenas' locks. So a thread is
// known to be inside jemalloc by its registers.
namespace memwalk::jemalloc {

bool isLibrary(const Module& module);

// jemalloc's part of the code of a module whose radix tree has its root at about `root`.
Range findCode(const Target& target, const Memory& memory, const Module& module, Address root);

// What shows that a thread is inside one copy of jemalloc.
struct Signs {
  Signs(const Program& program, const Module& module, Range ownCode);

  Range code;
  RangeSet variables;
  // The vDSO, and libc's clock and mutex. jemalloc calls them while blocks are on their way to a
  // tcache, and their frames hide its registers.
  RangeSet helpers;
  RangeSet callers;  // the code of all modules but libc
};

bool isInside(const Thread& thread, const Memory& memory, const Signs& signs);

}  // namespace memwalk::jemalloc
