#pragma once

#include <algorithm>
#include <cstdint>

namespace memwalk {

// A subtraction that stops at zero.
constexpr uint64_t minus(uint64_t from, uint64_t less) { return from - std::min(from, less); }

}  // namespace memwalk
