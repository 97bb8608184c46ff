#pragma once

#include "heap/allocator.hpp"

namespace memwalk::tcmalloc {

// The tcmalloc of gperftools, 2.8 to 2.16. See docs/allocators/tcmalloc.md.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::tcmalloc
