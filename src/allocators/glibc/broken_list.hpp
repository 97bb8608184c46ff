#pragma once

#include "allocators/glibc/links.hpp"

namespace memwalk::glibc {

// A free list that could not be followed from the block `from` to the block `to`.
struct BrokenList {
  List list;
  std::string name;
  Address from;  // null for its head
  Address to;
  uint64_t chunkBytes;  // of a tcache's or fastbin's chunks; 0 if they vary
  Links links;
};

// Works out which block or header was overwritten, and reports the damage.
void reportBrokenList(FreeListReader& reader, const BrokenList& broken);

}  // namespace memwalk::glibc
