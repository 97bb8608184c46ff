#pragma once

#include <vector>

#include "heap/block_index.hpp"
#include "heap/zone.hpp"

namespace memwalk {

// A pool may lie in a malloc block, and another pool in its chunks. This gives each zone and span
// its depth, and records in the outer ones which of their bytes the inner ones use (`lent`).
void nestZones(std::vector<Zone>& zones, std::vector<Span>& spans);

// Sets what each zone has in use, and how much of that it has lent.
void tallyZones(std::vector<Zone>& zones, const BlockIndex& index);

}  // namespace memwalk
