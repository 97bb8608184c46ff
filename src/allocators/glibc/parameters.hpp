#pragma once

#include "allocators/glibc/arenas.hpp"
#include "base/tally.hpp"

namespace memwalk::glibc {

// What we need of `mp_`.
struct Parameters {
  Tally mmapped;                                // chunks, and the bytes of their mappings
  Address heapStart;                            // `sbrk_base`: where the main arena's memory began
  std::optional<uint64_t> raisedMmapThreshold;  // by free, to the size of a mmapped block
};

std::optional<Parameters> findParameters(const Instance& instance, const Target& target);

}  // namespace memwalk::glibc
