#pragma once

#include "target/target.hpp"

namespace memwalk {

// Pointers that the program has, but that we could not read.
struct UnseenPointers {
  uint64_t inRegisters = 0;  // of the threads that were left asleep
  uint64_t inRings = 0;      // io_uring's user_data
  bool inEpoll = false;      // a core lacks its data

  static UnseenPointers of(const Target& target);

  // KernelPointers::kAnyNumber if there is no telling.
  uint64_t count() const;
  // Says that `blocks` are possibly lost for this reason alone. If that may be every leak, or is
  // sure to hide the only ones, the check is incomplete.
  Caveats describe(uint64_t blocks, bool anyIsLost) const;
};

}  // namespace memwalk
