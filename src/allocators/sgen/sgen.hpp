#pragma once

#include "heap/allocator.hpp"

namespace memwalk::sgen {

// SGen, the default collector of Mono 6.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::sgen
