#pragma once

#include "heap/allocator.hpp"

namespace memwalk::pymalloc {

// CPython's allocator for small objects. See docs/allocators/pymalloc.md.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::pymalloc
