#pragma once

#include "analysis/analysis.hpp"

namespace memwalk {

struct MemoryFault {
  std::optional<Address> address;  // x86 has none for a general protection fault
  Address code;                    // the rest are as they were at the fault
  Address stackPointer;
  std::vector<uint64_t> registers;
};

// The fault that the first thread died of. A handler may have caught it, and then ended the
// process.
std::optional<MemoryFault> findMemoryFault(const Analysis& analysis);

}  // namespace memwalk
