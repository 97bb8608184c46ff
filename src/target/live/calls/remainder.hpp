#pragma once

#include <vector>

#include "target/live/calls/blocking_call.hpp"

namespace memwalk {

// The rest of a read or write that a stop cut short. It is the same call with other arguments, once
// or twice. It takes two when the cut falls inside one buffer of several.
struct Remainder {
  // An iovec and two msghdrs.
  static constexpr unsigned kScratchWords = 16;

  struct SecondCall {
    uint64_t afterResult;  // it is made only if the first call returns this
    uint64_t second;       // its second and third arguments; the others are the first call's
    uint64_t third;
  };

  std::array<uint64_t, 6> arguments;
  std::optional<SecondCall> secondCall;
  std::vector<uint64_t> scratch;  // words that the arguments point to

  // `call` has returned `done`, which is more than 0. `scratch` is where those words will lie.
  // Nothing if the call was complete, or cannot go on.
  static std::optional<Remainder> of(const BlockingCall& call, uint64_t done, Address scratch,
                                     const Memory& memory);
};

}  // namespace memwalk
