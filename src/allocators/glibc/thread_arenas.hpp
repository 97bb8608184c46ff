#pragma once

#include <set>
#include <span>

#include "heap/allocator.hpp"

namespace memwalk::glibc {

// The zones of the arenas that these threads allocate from. Each is given by its thread pointer.
std::set<uint32_t> zonesOfThreads(const Target& target, const HeapFacts& heap,
                                  std::span<const Address> threadPointers);

// Nothing if glibc's malloc is not in use.
std::optional<uint32_t> zoneOfMainArena(const HeapFacts& heap);

}  // namespace memwalk::glibc
