#pragma once

#include "heap/allocator.hpp"

namespace memwalk::go {

// Go's heap, and its goroutines' stacks.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::go
