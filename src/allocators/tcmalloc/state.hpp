#pragma once

#include <optional>
#include <vector>

#include "allocators/tcmalloc/layout.hpp"
#include "debuginfo/module.hpp"
#include "heap/variables.hpp"

namespace memwalk::tcmalloc {

inline constexpr std::string_view kLibraryPrefix = "libtcmalloc";

// Where tcmalloc's variables are. None of them is exported.
struct State {
  Range module;
  bool isLibrary;  // else it is linked into other code
  RangeSet data;   // the module's variables
  Range centralLists;
  Range pageHeap;

  uint64_t classes() const { return centralLists.size() / CentralList::kBytes; }
  Address centralList(uint64_t sizeClass) const {
    return centralLists.start + sizeClass * CentralList::kBytes;
  }
};

struct SizeClass {
  uint64_t blockBytes;
  uint64_t spanPages;
  uint64_t batchBlocks;

  uint64_t spanBlocks() const { return spanPages * kHeapPageBytes / blockBytes; }
};

struct SizeClasses {
  Range table;
  std::vector<SizeClass> classes;  // one for each central list
};

// `data` is the part of the module's variables that is worth searching.
std::optional<State> findState(const Memory& memory, const Module& module, RangeSet data);

std::optional<SizeClasses> findSizeClasses(const Image& image, const State& state);

// Calls `visit` with the address and value of each word in the module's variables that is not zero.
// It skips the central lists and the page heap.
template <class Visit>
void forEachVariable(const Image& image, const State& state, Visit visit) {
  forEachPointer(image, state.data - RangeSet({state.centralLists, state.pageHeap}),
                 [&](Address at, Address value) { visit(at, value.value); });
}

}  // namespace memwalk::tcmalloc
