#include "target/live/accounts/accounts.hpp"

#include "target/live/accounts/read_fork_parent.hpp"
#include "target/live/accounts/read_kernel_memory.hpp"

namespace memwalk {

void addAccounts(pid_t task, Target& target) {
  SocketTables sockets;
  addAccounts(task, target, sockets);
}

void addAccounts(pid_t task, Target& target, SocketTables& sockets) {
  target.kernelMemory = readKernelMemory(task, target.regions, sockets);
  target.forkParent = readForkParent(task, target);
}

}  // namespace memwalk
