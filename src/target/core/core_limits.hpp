#pragma once

#include <climits>
#include <string_view>

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/units.hpp"

// Limits on the counts and sizes in a core. Each is far above real use, and bounds what a damaged
// one can cost.
namespace memwalk {

inline constexpr uint64_t kMostThreads = 1 << 17;
inline constexpr uint64_t kMostNotes = 16 * kMostThreads;
inline constexpr uint64_t kMostMappings = 1 << 21;
inline constexpr uint64_t kLongestPath = PATH_MAX;  // a longer one is cut
inline constexpr uint64_t kMostUnpackedBytes = 8192 * kGiB;

inline void requireWithinLimit(uint64_t count, uint64_t most, std::string_view what) {
  if (count > most) {
    throw Error(
        "the core claims more than {} {}, which is memwalk's limit. It is probably damaged: take "
        "it again.",
        formatCount(most), what);
  }
}

}  // namespace memwalk
