#pragma once

#include <optional>
#include <vector>

#include "base/frame.hpp"

namespace memwalk {

// Where the target allocated its blocks, as a recording tells it.
class AllocationStacks {
 public:
  struct Allocation {
    uint32_t stack;
    uint64_t requested;
    std::optional<uint64_t> ageNanoseconds;
  };

  virtual ~AllocationStacks() = default;

  // Of the block that starts at `block`, if it was recorded.
  virtual std::optional<Allocation> allocationAt(Address block) const = 0;
  // Innermost first. The first is the allocator's entry point, such as malloc or _Znwm.
  virtual std::vector<Frame> framesOf(uint32_t stack) const = 0;
  // True if the stack is complete and does not pass through the call instruction at `callSite`.
  virtual bool isKnownToLack(uint32_t /*stack*/, Address /*callSite*/) const { return false; }
};

}  // namespace memwalk
