#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace memwalk {

// How to look into a heap that is not walked, with its runtime's own tools. `heap` is its name in
// the map.
std::vector<std::string> toolsForHeap(std::string_view heap, pid_t pid);

}  // namespace memwalk
