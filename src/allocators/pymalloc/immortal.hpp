#pragma once

#include <vector>

#include "debuginfo/program.hpp"

namespace memwalk::pymalloc {

// 3.12 and 3.13 make interned strings immortal. As they finish they drop the table of them, and
// keep the strings on purpose. Returns those, whichever allocator has them, or none while Python
// runs.
std::vector<Address> findImmortalStrings(const Program& program, const Module& python);

}  // namespace memwalk::pymalloc
