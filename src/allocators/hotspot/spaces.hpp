#pragma once

#include "heap/hotspot/vm.hpp"

namespace memwalk::hotspot {

// A G1 region, or a space of a generation.
struct Space {
  Address record;
  Range used;  // from its bottom to its top, objects lie side by side
};

// Nothing for a collector whose heap cannot be walked.
std::optional<std::vector<Space>> findSpaces(const Vm& vm);

// Where G1's HeapRegionManager is. Null under another collector.
Address findRegionManager(const Vm& vm);

}  // namespace memwalk::hotspot
