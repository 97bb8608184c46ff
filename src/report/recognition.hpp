#pragma once

#include <cstddef>
#include <string_view>

// Tells memwalk's reports from other files, so that -o replaces nothing else.
namespace memwalk {

inline constexpr size_t kBytesToRecognise = 4 << 20;

// `head` is the start of a file: kBytesToRecognise of it, or all that it has. Many other files look
// like folded stacks, so those count only if the caller expects them.
bool looksLikeReport(std::string_view head, bool expectsFolded);

}  // namespace memwalk
