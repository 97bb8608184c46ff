#pragma once

#include "analysis/analysis.hpp"
#include "report/crash_rows.hpp"

namespace memwalk {

// A used block, with its type and holder.
SuspectReport describeUsedBlock(const Analysis& analysis, const Block& block);

// A freed block, with the pointers that still lead to it, which takes a pass over all memory.
// `block` is empty if its size is not known.
SuspectReport describeFreedBlock(const Analysis& analysis, Range block);

// Null unless a free list has a block that contains `address`. It may be several that have merged.
const FreeBlock* freeBlockAt(const Analysis& analysis, Address address);

}  // namespace memwalk
