#pragma once

#include <vector>

#include "debuginfo/dwarf/locals.hpp"

namespace memwalk {

// The arrays of characters, narrow integers or floating-point numbers that are in scope in `frame`.
// `bias` is what loading added to the addresses in `dwarf`.
std::vector<Range> findLocalArrays(Dwarf* dwarf, const FrameState& frame, uint64_t bias,
                                   const Arch& arch, const Memory& memory);

}  // namespace memwalk
