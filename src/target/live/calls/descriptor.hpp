#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

#include "base/file.hpp"

namespace memwalk {

// What decides how a call on one of a thread's descriptors waits.
struct Descriptor {
  enum class Kind {
    Other,  // no signal interrupts it, as a file, or it moves all or nothing, as an eventfd
    Pipe,
    Socket,
    Terminal,
    Generator,  // /dev/zero, /dev/urandom and the like
    Device,
  };
  // Of a socket or a terminal.
  struct Options {
    bool isStream = true;
    bool isLocal = false;     // AF_UNIX
    bool awaitsMore = false;  // a read waits for more than the first byte: SO_RCVLOWAT or VMIN
    std::chrono::nanoseconds receiveTimeout{};  // 0 if there is none
    std::chrono::nanoseconds sendTimeout{};
  };

  Kind kind = Kind::Other;
  bool blocks = true;
  std::optional<Options> options;  // missing if they could not be read

  static Descriptor describe(pid_t thread, int number);
};

// A descriptor of ours for the same open file. It needs Linux 5.6, and permission to trace
// `thread`.
File duplicateFrom(pid_t thread, int number);

}  // namespace memwalk
