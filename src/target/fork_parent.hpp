#pragma once

#include <sys/types.h>

#include <vector>

#include "base/address.hpp"

namespace memwalk {

// The process that forked this one, while both still run the same program.
struct ForkParent {
  pid_t pid = 0;
  // The pages that the two once shared, and of which each now has a copy. In address order.
  std::vector<Range> copied;
};

}  // namespace memwalk
