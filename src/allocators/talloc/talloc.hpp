#pragma once

#include "heap/allocator.hpp"

namespace memwalk::talloc {

// talloc's trees. Each chunk is a malloc block, so it has owners and no zones.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::talloc
