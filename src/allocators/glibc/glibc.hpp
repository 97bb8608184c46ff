#pragma once

#include "heap/allocator.hpp"

namespace memwalk::glibc {

// ptmalloc, as in glibc 2.12 and later. docs/allocators/glibc.md says how it is found without
// symbols.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::glibc
