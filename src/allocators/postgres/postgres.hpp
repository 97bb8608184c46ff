#pragma once

#include "heap/allocator.hpp"

namespace memwalk::postgres {

// PostgreSQL's memory contexts, in releases 14 to 18.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::postgres
