#pragma once

#include "heap/allocator.hpp"

namespace memwalk {

// The allocators that the target has, located.
std::vector<std::unique_ptr<Allocator>> locateAllocators(const Program& program,
                                                         const WalkOptions& options);

bool isBuiltInAllocator(std::string_view name);

}  // namespace memwalk
