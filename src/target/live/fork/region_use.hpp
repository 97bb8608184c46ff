#pragma once

#include <vector>

#include "target/region.hpp"

namespace memwalk {

// Reading smaps would add half to the pause of a fork. So it is read just before the pause, and
// again from the clone, whose anonymous pages are exactly those of the pause.

// Whether a forked child gets this region's pages as they were at the fork.
bool isInheritedByFork(const Region& region);

// Copies each region's smaps figures (`use`) from `earlier`. Returns false if a file was mapped
// meanwhile.
bool adoptEarlierUse(std::vector<Region>& regions, const std::vector<Region>& earlier);

// Returns false if the clone lacks something that it was taken to have inherited.
bool correctUseFromClone(std::vector<Region>& regions, const std::vector<Region>& ofClone);

}  // namespace memwalk
