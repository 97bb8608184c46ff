#pragma once

#include "target/live/accounts/socket_tables.hpp"
#include "target/target.hpp"

namespace memwalk {

// Gives `target`, which has its regions from smaps, its `kernelMemory` and its `forkParent`. It
// needs no pause.
void addAccounts(pid_t task, Target& target);
// The same for one of many processes.
void addAccounts(pid_t task, Target& target, SocketTables& sockets);

}  // namespace memwalk
