#pragma once

#include "graph/holder.hpp"
#include "graph/named_roots.hpp"

namespace memwalk {

// Puts a root for each owner before all others, so that it is the first to reach its blocks.
void addOwnerRoots(const Roots& roots, std::vector<NamedRoot>& named);

// The first holders are those of these roots. This hangs each below its parent's.
void nestOwners(const Roots& roots, LabelTable& labels, std::span<Holder> holders);

}  // namespace memwalk
