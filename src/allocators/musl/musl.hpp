#pragma once

#include "heap/allocator.hpp"

namespace memwalk::musl {

// mallocng, the malloc of musl 1.2.1 and later.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::musl
