#pragma once

#include <sys/types.h>

#include <string_view>

#include "target/kernel_pointers.hpp"

namespace memwalk {

// A process's descriptors of epoll sets and of io_uring rings.
struct EventDescriptors {
  std::vector<int> epolls;
  std::vector<int> rings;
  size_t allDescriptors = 0;

  static EventDescriptors find(pid_t task);
};

KernelPointers readKernelPointers(pid_t task, const EventDescriptors& descriptors);

// Adds what the text of one ring's fdinfo tells.
void addRingPointers(std::string_view fdinfo, KernelPointers& pointers);

// Whether an io_uring has registered buffers. The kernel pins those, but counts them in VmPin only
// for an unprivileged process.
bool hasRingBuffers(pid_t task, const EventDescriptors& descriptors);

}  // namespace memwalk
