#pragma once

#include "allocators/mimalloc/v3/arenas.hpp"
#include "allocators/mimalloc/v3/page_map.hpp"

namespace memwalk::mimalloc::v3 {

struct MappedPage {
  Page page;
  Range memory;
  Address owner;  // a thread pointer, or a small number if no thread has it
  bool isInArena;
  bool isOwn;  // its blocks are mimalloc's own data
};

// All that one copy of mimalloc 3 has.
struct Pages {
  std::vector<MappedPage> sound;  // ascending and disjoint
  std::vector<BadRecord> badRecords;
  std::vector<Arena> arenas;
  std::vector<Range> pageMap;
  std::vector<Address> badLeaves;
};

// Reads the pages by the layout that fits best. Nothing, if none fits most of the records.
std::optional<Pages> readPages(const Target& target, const Module& module, const PageMap& map);

}  // namespace memwalk::mimalloc::v3
