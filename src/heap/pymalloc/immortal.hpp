#pragma once

#include <vector>

#include "heap/site.hpp"

namespace memwalk::pymalloc {

// 3.12 and 3.13 make interned strings immortal. As they finish they drop the table of them, and
// keep the strings on purpose. Returns those, whichever allocator has them, or none while Python
// runs.
std::vector<Address> findImmortalStrings(const Site& site, const Module& python);

}  // namespace memwalk::pymalloc
