#pragma once

#include "heap/allocator.hpp"

namespace memwalk::nginx {

// The pools of nginx's configuration, connections and requests.
std::unique_ptr<Allocator> makeAllocator();

}  // namespace memwalk::nginx
