#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memwalk::cli {

// CTest and other drivers run memwalk in Valgrind's place: with Valgrind's flags and then a
// command, or by a link with Valgrind's name. This turns such a command line into that of `memwalk
// leaks`, and leaves any other as it is. Throws UsageError for a flag that has no counterpart.
std::vector<std::string> withoutValgrindFlags(std::string_view program,
                                              std::vector<std::string> arguments);

}  // namespace memwalk::cli
