#pragma once

#include "heap/allocator.hpp"

namespace memwalk::boehm {

// The Boehm collector: 8.x, and the 6.6 inside Mono. See docs/allocators/boehm.md.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::boehm
