#pragma once

#include "heap/allocator.hpp"

// The pools that a program describes through memwalk/pool.h.
namespace memwalk::pool {

std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::pool
