#pragma once

#include <string>

#include "graph/roots.hpp"

namespace memwalk {

// How sure it is that a pointer is the program's way of keeping a block. A block is held only by
// the surest ways to it, or a stale pointer on a stack would hide which global keeps it.
enum class Hold : uint8_t {
  Global,    // through pointers to blocks' starts, from data
  Thread,    // the same from a stack or a register
  Interior,  // only by way of a pointer into the middle of a block
  Unreachable,
};

struct NamedRoot {
  enum class Kind : uint8_t { Variable, Stack, Registers, Kernel, Mapping, Other };

  Kind kind;
  std::string name;
  std::vector<Range> memory;  // to be scanned
  std::vector<BlockNumber> blocks;

  Hold hold() const {
    return kind == Kind::Variable || kind == Kind::Mapping ? Hold::Global : Hold::Thread;
  }
};

// Divides the roots as their owner would: by variable, stack and mapping. In a stripped module,
// neighbouring pointers that seem to be one container's count as one variable.
std::vector<NamedRoot> nameRoots(const Target& target, const Heap& heap, const Roots& roots);

}  // namespace memwalk
