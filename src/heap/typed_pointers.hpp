#pragma once

#include <vector>

#include "heap/block_map.hpp"
#include "heap/path.hpp"

namespace memwalk {

// What a declaration says of a pointer.
enum class PointerRole : uint8_t {
  Owning,  // a container's or a smart pointer's
  Plain,   // it keeps its block, unless that has an owner
  Vague,   // a weak pointer, an iterator, or a word that may not be a pointer at all
  Weak,    // it names its block only if nothing else leads there
};

// The names of the words that a model has read as pointers. The scan finds the same words, so these
// change what a block's holder is called, and never whether it is lost.
struct TypedPointers {
  static constexpr uint32_t kChunkBlocks = 64 * 1024;

  struct InBlock {
    uint32_t offset;
    Label label;
    uint16_t source;  // within its chunk
    PointerRole role;
  };

  struct InVariable {
    Address place;  // null in a register
    Address value;
    Label label;
    PointerRole role;
  };

  struct Variable {
    Step name;
    Range memory;  // empty in registers
    std::vector<InVariable> pointers;
  };

  // A block that keeps some other number of objects than one.
  struct Array {
    uint32_t block;
    uint32_t objects;
  };

  explicit TypedPointers(BlockNumber blocks = 0)
      : byChunk((blocks + kChunkBlocks - 1) / kChunkBlocks), hasOwner(blocks) {}

  // Those of another model, for the same heap.
  void add(TypedPointers other);

  bool keeps(PointerRole role, BlockNumber target) const {
    return role == PointerRole::Owning || (role == PointerRole::Plain && !hasOwner[target]);
  }

  std::vector<std::vector<InBlock>> byChunk;  // in no order
  std::vector<Variable> variables;            // the earlier of two is the better name
  std::vector<bool> hasOwner;
  std::vector<Array> arrays;
};

}  // namespace memwalk
