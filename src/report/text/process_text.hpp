#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace memwalk::text {

// "1 process", "8 nginx processes"
std::string countProcesses(uint64_t count, std::string_view program = "");

// "pid 7", "pids 7 and 9", "pids 7, 9, 11 and 40 more"
std::string listPids(std::vector<uint64_t> pids, size_t most = 3);

}  // namespace memwalk::text
