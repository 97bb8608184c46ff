#pragma once

#include "heap/allocator.hpp"

namespace memwalk::hotspot {

// The Java heap of HotSpot, under G1 or the parallel or serial collector.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::hotspot
