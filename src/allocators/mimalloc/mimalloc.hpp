#pragma once

#include "heap/allocator.hpp"

namespace memwalk::mimalloc {

// mimalloc 2.x and 3.x, in a release build.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::mimalloc
