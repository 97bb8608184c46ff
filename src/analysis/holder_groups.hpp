#pragma once

#include "analysis/groupings.hpp"
#include "graph/holder.hpp"

namespace memwalk {

// The groups are the roots, and `retainers` has the whole tree of holders.
Grouping groupByRetainer(const Analysis& analysis);

// The groups are containers, under keys that stay the same from one moment to the next.
Grouping groupByHolder(const Analysis& analysis);

// Whether the program's own names lead to most of the heap. They say more than types do then.
bool hasNamedHolders(const Analysis& analysis);

// With the tally of all that is below it.
Group describeHolder(const Analysis& analysis, HolderNumber holder);

}  // namespace memwalk
