#pragma once

#include <optional>
#include <vector>

#include "base/address.hpp"

namespace memwalk {

// A frame's registers, as they were when it made its call.
struct FrameState {
  Address code;
  Address stackPointer;
  Address callersStackPointer;      // null for the last frame that was found
  std::vector<uint64_t> preserved;  // those that calls preserve, as far as they are known
  std::vector<std::optional<uint64_t>> registers;  // by DWARF's numbers
};

}  // namespace memwalk
