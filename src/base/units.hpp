#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace memwalk {

std::string formatBytes(uint64_t bytes);                         // 24 B, 1.3 GiB, 612 MiB
std::string formatCount(uint64_t count);                         // 9,120
std::string counted(uint64_t count, std::string_view singular);  // 1 block, 9,120 blocks
std::string formatDuration(std::chrono::nanoseconds duration);   // 0.4 ms, 26 ms, 1.2 s

// "4096", "2.5M", "1 GiB": every unit is binary, in either case.
std::optional<uint64_t> parseSize(std::string_view text);
// "250ms", "1.5s", "2 min", "1h30m"; a bare number is seconds.
std::optional<std::chrono::nanoseconds> parseDuration(std::string_view text);

}  // namespace memwalk
