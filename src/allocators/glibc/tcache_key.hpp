#pragma once

#include <vector>

#include "allocators/glibc/arenas.hpp"
#include "allocators/glibc/free_list_reader.hpp"

namespace memwalk::glibc {

// Whether `value` may be the key. Small numbers, addresses and text are common in both the heap and
// libc's variables.
bool looksRandom(uint64_t value, const Target& target);

// From 2.34, glibc writes one random key into every block that it puts in a thread cache. This
// gives the blocks that have the key and still count as used, so their cache has not been read. It
// knows nothing of how a cache is laid out, and reads the start of every used block.
std::vector<Address> findBlocksWithTcacheKey(FreeListReader& reader, const Instance& instance,
                                             const Target& target);

}  // namespace memwalk::glibc
