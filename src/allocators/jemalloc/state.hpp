#pragma once

#include <map>

#include "allocators/jemalloc/bases.hpp"
#include "debuginfo/module.hpp"

namespace memwalk::jemalloc {

// One copy of jemalloc. It exports none of its state, so all of this is found by its shape.
struct Instance {
  Layout layout;
  Address root;                    // of the radix tree; null until the first allocation
  std::map<uint32_t, Base> bases;  // by arena index
  std::vector<Address> threads;    // each one's data
  std::optional<Address> threadsBreakAt;
  std::vector<Address> basePointers;  // the values of variables that point into the first base
};

// Whether the module has room for the tree's root and a thread's data. Reads nothing.
bool mayHaveJemalloc(const Module& module);

// Whether one of its variables points at a base, of whatever layout.
bool hasBase(const Image& image, const Module& module);

std::optional<Instance> findInstance(const Image& image, const Module& module);

// Where the tree's root is, to within a few words. Reads no leaf, so it suits a running process.
std::optional<Address> estimateRoot(const Memory& memory, const Module& module);

}  // namespace memwalk::jemalloc
