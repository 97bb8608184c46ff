#pragma once

#include "graph/scanner.hpp"

namespace memwalk {

// Whether `pointer`, which lies inside its block, is where a known container or string keeps its
// one pointer to that block: a Rust HashMap's control bytes, the text of a redis string,
// anywhere in an arena such as an nginx pool or an obstack, or the JVM's blocks of handles.
bool isContainersPointer(const Pointer& pointer, const Image& image);

}  // namespace memwalk
