#pragma once

#include <functional>

#include "analysis/analysis.hpp"

namespace memwalk {

struct HolderShare {
  Path path;
  uint64_t bytes = 0;
};

// Sums `bytesOf` each block by its holder, a container's elements as one. The largest come first.
// Empty if there is no room for the graph.
std::vector<HolderShare> sumByHolder(const Analysis& analysis, size_t most,
                                     const std::function<uint64_t(const Block&)>& bytesOf);

}  // namespace memwalk
