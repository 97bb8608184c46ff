#pragma once

#include "heap/allocator.hpp"

namespace memwalk::apr {

// The pools of the Apache Portable Runtime, as in httpd and Subversion.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::apr
