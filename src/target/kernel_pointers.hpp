#pragma once

#include <cstdint>
#include <vector>

namespace memwalk {

// What a process has given the kernel to keep for it, and may have no other copy of.
struct KernelPointers {
  static constexpr uint64_t kAnyNumber = UINT64_MAX;

  // The data of epoll's entries and of POSIX timers, and what io_uring's queues show.
  std::vector<uint64_t> values;
  // At most so many more are the user_data of io_uring requests in flight, which cannot be read.
  uint64_t unreadable = 0;
};

}  // namespace memwalk
