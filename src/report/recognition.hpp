#pragma once

#include <cstddef>
#include <string_view>

#include "report/report.hpp"

// Tells memwalk's reports from other files, so that -o replaces nothing else.
namespace memwalk {

inline constexpr size_t kBytesToRecognise = 4 << 20;

// `head` is the start of a file: kBytesToRecognise of it, or all that it has. Many other files look
// like folded stacks, so those count only if the caller expects them.
bool looksLikeReport(std::string_view head, bool expectsFolded, ReportTypes types);

// The patterns are fnmatch's, in which +(x) is one or more of x and @(x|y) is either. Only the
// first few KiB of `text` count.
bool matchesAny(std::string_view text, const std::vector<const char*>& patterns);

}  // namespace memwalk
