#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/saturating.hpp"

namespace memwalk {

// A control group that has a memory limit.
struct CgroupMemory {
  std::string group;
  uint64_t limit = 0;
  uint64_t used = 0;
  // Parts of `used`.
  uint64_t pageCache = 0;  // which the kernel can drop
  uint64_t anonymous = 0;
  uint64_t tmpfs = 0;  // and shared memory
  uint64_t kernel = 0;

  uint64_t headroom() const { return minus(limit, minus(used, pageCache)); }
};

}  // namespace memwalk
