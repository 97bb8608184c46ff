#pragma once

#include <sys/types.h>

#include "base/address.hpp"

namespace memwalk {

// What the kernel's siginfo says of a signal.
struct SignalOrigin {
  int code = 0;      // si_code
  Address address;   // of a fault
  pid_t sender = 0;  // of a signal that a process sent

  bool isFromKernel() const { return code > 0; }
};

}  // namespace memwalk
