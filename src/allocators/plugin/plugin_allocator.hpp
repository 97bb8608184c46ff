#pragma once

#include "heap/allocator.hpp"

namespace memwalk::plugin {

std::unique_ptr<Allocator> makeAllocator(std::shared_ptr<const Plugin> plugin);

}  // namespace memwalk::plugin
