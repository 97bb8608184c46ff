#pragma once

#include <chrono>

#include "target/live/calls/blocking_call.hpp"

namespace memwalk {

// What stopping a thread does to the call that it sleeps in, even if that call is then restarted.
struct StopEffect {
  enum class Transfer {
    Unharmed,
    CutShort,   // it returns what it has done so far, and we cannot tell that from its proper end
    Resumable,  // the same, but a call that was not stopped would have done all that was asked
  };

  // In poll's terms: what a transfer waits for, and what ends it without an error of its own.
  struct Readiness {
    uint16_t wanted = 0;  // 0 if it does not wait for its descriptor
    uint16_t fatal = 0;
  };

  Transfer transfer = Transfer::Unharmed;
  std::optional<std::chrono::nanoseconds> timeout;  // that starts again
  int64_t timedOutResult = 0;
  Readiness readiness;
};

StopEffect effectOfStop(const BlockingCall& call, pid_t thread, const Memory& memory);

// A timeval or a timespec in the target: seconds, and then a fraction of the same width.
struct TimeLayout {
  unsigned fieldBytes;
  std::chrono::nanoseconds fraction;

  TimeLayout(BlockingCall::TimeUnit unit, unsigned wordBytes);
  // Nothing for a null pointer, and for a time so long that it never comes.
  std::optional<std::chrono::nanoseconds> read(Address at, const Memory& memory) const;
  std::vector<std::byte> encode(std::chrono::nanoseconds time) const;
};

}  // namespace memwalk
