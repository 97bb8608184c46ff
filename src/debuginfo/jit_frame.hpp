#pragma once

#include <optional>

#include "target/memory.hpp"
#include "target/target.hpp"

namespace memwalk {

struct CallerFrame {
  Address returnAddress;
  Address stackPointer;
};

// Mono's code has no call-frame information and seldom a frame pointer, but each method makes its
// whole frame in its first instructions. Gives nothing unless that leads to a call.
// `stackPointer` is the method's own, at a call that it made.
std::optional<CallerFrame> callerByPrologue(Address methodStart, Address stackPointer,
                                            const Target& target, const Memory& memory);

}  // namespace memwalk
