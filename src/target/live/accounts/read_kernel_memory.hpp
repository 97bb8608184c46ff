#pragma once

#include "target/live/accounts/socket_tables.hpp"
#include "target/region.hpp"

namespace memwalk {

// `regions` are `task`'s, from smaps. What may not be read is left out.
KernelMemory readKernelMemory(pid_t task, const std::vector<Region>& regions, SocketTables& tables);

}  // namespace memwalk
