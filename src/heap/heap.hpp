#pragma once

#include "heap/allocator.hpp"
#include "heap/runtime.hpp"

namespace memwalk {

// Every allocator's zones and blocks at one instant. It holds addresses only, and no target bytes.
struct Heap : HeapFacts {
  BlockIndex index;
  // A reader could not finish, which is not the same as having no reader.
  bool walkBroke = false;
  std::vector<Runtime> runtimes;  // whose own heaps are not walked

  Tally used() const;
};

}  // namespace memwalk
