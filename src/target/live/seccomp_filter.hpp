#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/address.hpp"
#include "target/arch.hpp"

namespace memwalk {

using SeccompFilter = std::vector<sock_filter>;

// Reading filters needs CAP_SYS_ADMIN, and memwalk must have no filter itself.
bool mayReadSeccompFilters();
// All the filters of a stopped thread. Nothing if they cannot be read.
std::optional<std::vector<SeccompFilter>> readSeccompFilters(pid_t thread);

// Runs the classic BPF program as the kernel would, and returns its verdict. One that the kernel
// would have rejected gives SECCOMP_RET_KILL_THREAD.
uint32_t runSeccompFilter(std::span<const sock_filter> filter, const seccomp_data& call);

// `after` is the address that follows the instruction which makes the call.
bool seccompAllows(std::span<const SeccompFilter> filters, const Arch& arch, int64_t call,
                   const std::array<uint64_t, 6>& arguments, Address after);

}  // namespace memwalk
