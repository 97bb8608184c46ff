#pragma once

#include <sys/types.h>

#include <map>
#include <span>

#include "base/bytes.hpp"
#include "target/kernel_memory.hpp"

namespace memwalk {

struct OpenSocket {
  int descriptor;
  uint64_t inode;
};

// The kernel's lists of sockets, which touch none of them. It reads each list once, so one of these
// can serve many processes.
class SocketTables {
 public:
  struct Row {
    KernelMemory::Queue queue;
    uint64_t peer = 0;  // the inode at the other end of a Unix socket
  };
  using Table = std::map<uint64_t, Row>;  // by inode, less the empty sockets

  // Of a file such as /proc/net/tcp6, whose name is `protocol`.
  static Table parseInternetList(std::string_view text, std::string_view protocol);
  // Adds a part of sock_diag's answer. Returns false at the answer's end.
  static bool addUnixMessages(Bytes messages, Table& table);

  // Of the TCP, UDP and Unix sockets among `sockets`, which are all of `task`'s.
  std::vector<KernelMemory::Queue> queuesOf(pid_t task, std::span<const OpenSocket> sockets);

 private:
  // By network namespace and protocol.
  std::map<std::pair<std::string, std::string_view>, Table> tables_;
};

}  // namespace memwalk
