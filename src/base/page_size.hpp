#pragma once

#include <cstdint>

#include "base/address.hpp"

namespace memwalk {

// Every page size that Linux uses is a multiple of this. It serves to rule out an address that no
// mapping could start at. To count or round pages, use Target::pageBytes or hostPageBytes().
inline constexpr uint64_t kSmallestPageBytes = 4 * kKiB;

// The page size of the machine that memwalk runs on, and so of every live process.
uint64_t hostPageBytes();

}  // namespace memwalk
