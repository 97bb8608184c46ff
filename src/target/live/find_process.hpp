#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

namespace memwalk {

// The other processes whose name, executable or first argument is `name`, less its directory.
std::vector<pid_t> findProcessesByName(std::string_view name);

}  // namespace memwalk
