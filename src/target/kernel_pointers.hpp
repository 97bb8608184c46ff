#pragma once

#include <cstdint>
#include <vector>

namespace memwalk {

// Values that a process has handed to the kernel to keep. One may be the only pointer to a block.
struct KernelPointers {
  static constexpr uint64_t kAnyNumber = UINT64_MAX;

  // The data of epoll's entries and of POSIX timers, and what io_uring's queues show.
  std::vector<uint64_t> values;
  // An upper bound on the io_uring requests in flight, whose user_data cannot be read.
  uint64_t unreadable = 0;
};

}  // namespace memwalk
