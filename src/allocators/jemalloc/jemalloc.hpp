#pragma once

#include "heap/allocator.hpp"

namespace memwalk::jemalloc {

// jemalloc 5.2 and 5.3, shared or static, under any prefix.
std::unique_ptr<Allocator> makeAllocator();

// Whether `module` has a jemalloc 5 that has started, even of a layout that cannot be read.
// `program` has an image.
bool isInUse(const Program& program, const Module& module);

}  // namespace memwalk::jemalloc
