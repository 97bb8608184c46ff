#pragma once

#include "allocators/mimalloc/layout.hpp"
#include "debuginfo/program.hpp"

namespace memwalk::mimalloc {

// One copy of mimalloc 2, as its variables show it.
struct State {
  Address mainHeap;
  const HeapLayout* heapLayout;
  uint64_t cookie;  // each of its segments bears this, XOR its own address
  Range module;
  RangeSet data;
  bool isLibrary;    // so that all of the module's code and data are mimalloc's
  bool isInCPython;  // whose objects lie behind a header
};

bool isLibrary(const Module& module);
bool isCPython(const Module& module);

// Whether `module` has some release of mimalloc for certain.
bool namesMimalloc(const Program& program, const Module& module);

std::optional<State> findState(const Program& program, const Module& module);

}  // namespace memwalk::mimalloc
