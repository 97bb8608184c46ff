#pragma once

#include "debuginfo/program.hpp"

namespace memwalk::cxx {

// Which containers are guessed at.
struct GuessRules {
  bool hasLibstdcxx = true;  // and so its strings, trees and hash tables
  bool hasVectors = true;    // which libc++ lays out in the same way
  bool isStrict = false;     // a string takes more evidence, and libc's streams are told apart
};

// By the C++ libraries that `program` has loaded, or has linked into its executable.
GuessRules findGuessRules(const Program& program);

}  // namespace memwalk::cxx
