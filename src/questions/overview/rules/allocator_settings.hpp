#pragma once

#include <string_view>

#include "target/target.hpp"

namespace memwalk::rules {

// What to change, in one allocator's own terms.
struct AllocatorSettings {
  std::string_view allocator;
  std::string_view releaseSooner;  // free memory that it could give back
  std::string_view defragment;
  std::string_view releaseAtOnce;   // in place of MADV_FREE
  std::string_view avoidHugePages;  // may be empty
};

// A server may have settings of its own for its allocator.
AllocatorSettings settingsFor(std::string_view allocator, const Target& target);

}  // namespace memwalk::rules
