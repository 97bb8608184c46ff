#pragma once

#include <cstdint>

#include "target/target.hpp"

namespace memwalk {

// The page size of the machine that wrote a core. `target` has its arch, auxiliary vector and
// regions. `fileOffsetUnit` is the unit that the NT_FILE note gives, or 0.
//
// The core may be damaged, so AT_PAGESZ, and failing that `fileOffsetUnit`, is believed only if the
// architecture has such pages and most regions are aligned to them. If neither is, the result is
// the largest page size to which all regions are aligned.
uint64_t findPageBytes(const Target& target, uint64_t fileOffsetUnit);

}  // namespace memwalk
