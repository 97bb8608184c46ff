#pragma once

#include <vector>

#include "heap/glibc/arenas.hpp"
#include "heap/glibc/ledger.hpp"

namespace memwalk::glibc {

// From 2.34, glibc writes one random key into every block that it puts in a thread cache. This
// gives the blocks that have the key and still count as used, so their cache has not been read. It
// knows nothing of how a cache is laid out, and reads the start of every used block.
std::vector<Address> findBlocksWithTcacheKey(Ledger& ledger, const Instance& instance,
                                             const Target& target);

}  // namespace memwalk::glibc
