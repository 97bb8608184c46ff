#pragma once

#include "heap/allocator.hpp"

namespace memwalk::tcmalloc {

// The tcmalloc of gperftools. See docs/allocators/tcmalloc.md.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::tcmalloc
