#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/saturating.hpp"

namespace memwalk {

// Memory that a process causes outside its mappings. Its cgroup is charged for it, but no RSS has
// it.
struct KernelMemory {
  // An open memfd, or an open file of a tmpfs that has been deleted.
  struct File {
    std::string name;
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t bytes = 0;
    uint64_t mappedBytes = 0;  // of those, the ones that the process's RSS has

    uint64_t unmappedBytes() const { return minus(bytes, mappedBytes); }
  };

  // What waits in a socket or a pipe. Two processes list the same data under the same inode.
  struct Queue {
    enum class Kind : uint8_t { Tcp, Udp, Unix, Pipe };

    Kind kind = Kind::Tcp;
    uint64_t inode = 0;
    uint64_t unread = 0;  // by this process
    uint64_t unsent = 0;  // or not yet taken by the other end
    uint16_t localPort = 0;

    uint64_t bytes() const { return unread + unsent; }
  };

  uint64_t pageTables = 0;
  std::vector<File> files;    // each once, and none empty
  std::vector<Queue> queues;  // likewise
};

}  // namespace memwalk
