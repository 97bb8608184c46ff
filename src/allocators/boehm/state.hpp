#pragma once

#include "allocators/boehm/blocks.hpp"
#include "debuginfo/program.hpp"
#include "heap/variables.hpp"

namespace memwalk::boehm {

// A collector's variables, and its blocks.
struct State {
  const Layout* layout = nullptr;
  RangeSet data;  // of its module
  Range arrays;   // GC_arrays
  Address kinds;  // GC_obj_kinds
  BlockTable table;
  Range markStack;  // empty if unknown
  // Unset without symbols.
  std::optional<uint64_t> collections;
  bool isMarking = false;
  bool mayBeMarking = false;  // where the variable that says so is not exported
  bool interiorPointers = true;

  Address topIndex() const { return arrays.end - kTopIndexBytes; }
};

// What a kind has for each size of object.
struct KindLists {
  Address free;
  Address unswept;  // null until the kind is used
};

// The module that has the collector by its name or its exports. Null if there is none.
const Module* findCollector(const Program& program);
bool isLibgc(const Module& module);

// Unset if no layout fits.
std::optional<State> findState(const Program& program, const Module& module);
bool isUnused(const Image& image, const Module& module);

std::vector<KindLists> readKinds(const Image& image, const State& state);

}  // namespace memwalk::boehm
