#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "target/thread.hpp"

namespace memwalk {

// A system call that the kernel does not resume exactly after a ptrace stop. Calls that are missing
// here are restarted as they were.
struct BlockingCall {
  enum class Form {
    Wait,           // fails with EINTR, or starts its timeout again
    Countdown,      // restarts with the time that was left when it was stopped
    Sleep,          // goes on through restart_syscall, which a seccomp filter may forbid
    Connection,     // accept and connect, which wait as long as their socket says
    Buffer,         // descriptor, address, size
    Vector,         // descriptor, iovec array, count
    Message,        // descriptor, msghdr
    Messages,       // descriptor, mmsghdr array, count
    Random,         // address, size
    SendFile,       // out, in, offset, size
    CopyFileRange,  // in, offset, out, offset, size
    AioEvents,      // context, least, most, events
    RingEnter,      // io_uring_enter
    Opaque,         // it may return early, and we could not make it go on
  };
  enum class Direction { Neither, In, Out };
  enum class TimeUnit { None, Milliseconds, Timeval, Timespec, Timespec64 };
  static constexpr unsigned kNoArgument = ~0U;

  struct Signature {
    std::string_view name;
    int amd64;  // its number, or -1
    int i386;
    Form form;
    Direction direction = Direction::Neither;
    unsigned messageFlags = kNoArgument;  // the argument with MSG_WAITALL and the like
    unsigned timeout = kNoArgument;
    TimeUnit unit = TimeUnit::None;
    int timedOutError = 0;  // with which a Wait fails at its timeout; 0 if it returns 0
  };

  Signature signature;
  int64_t number;
  std::array<uint64_t, 6> arguments;

  // The call that `thread` is in or is just leaving, if it is of this kind. i386's socketcall and
  // ipc are given as the calls that they stand for.
  static std::optional<BlockingCall> of(const Thread& thread, const Memory& memory);

  int descriptor() const { return static_cast<int>(arguments[0]); }
  bool hasMessageFlag(uint64_t flags) const {
    return signature.messageFlags != kNoArgument &&
           (arguments[signature.messageFlags] & flags) != 0;
  }
};

}  // namespace memwalk
