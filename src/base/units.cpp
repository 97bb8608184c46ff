#include "base/units.hpp"

#include <fmt/core.h>

#include <charconv>
#include <map>

#include "base/text.hpp"

namespace memwalk {
namespace {

constexpr std::string_view kPrefixes = "KMGTPE";

// One decimal below ten and none above: two or three digits are all that anyone reads.
std::string rounded(double value) { return fmt::format("{:.{}f}", value, value < 9.95 ? 1 : 0); }

std::optional<double> nanosecondsIn(std::string_view unit) {
  static const std::map<std::string_view, double> kUnits = {
      {"ns", 1},       {"nsec", 1},      {"us", 1e3},          {"µs", 1e3},      {"usec", 1e3},
      {"ms", 1e6},     {"msec", 1e6},    {"millisecond", 1e6}, {"s", 1e9},       {"sec", 1e9},
      {"second", 1e9}, {"m", 60e9},      {"min", 60e9},        {"minute", 60e9}, {"h", 3600e9},
      {"hr", 3600e9},  {"hour", 3600e9}, {"d", 86400e9},       {"day", 86400e9}};
  if (unit.size() > 2 && unit.ends_with('s') && !kUnits.contains(unit)) unit.remove_suffix(1);
  const auto found = kUnits.find(unit);
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::string formatBytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; value >= 1023.5; ++prefix) value /= 1024;
  return fmt::format("{} {}iB", rounded(value), kPrefixes[prefix]);
}

std::string formatCount(uint64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", formatCount(count / 1000), count % 1000);
}

std::string counted(uint64_t count, std::string_view singular) {
  return fmt::format("{} {}{}", formatCount(count), singular, count == 1 ? "" : "s");
}

std::string formatDuration(std::chrono::nanoseconds duration) {
  const double milliseconds = std::chrono::duration<double, std::milli>(duration).count();
  return milliseconds < 999.5 ? rounded(milliseconds) + " ms" : rounded(milliseconds / 1000) + " s";
}

std::optional<std::chrono::nanoseconds> parseDuration(std::string_view text) {
  constexpr double kLongest = 1e18;
  const std::string whole = lowercase(trimmed(text));
  std::string_view rest = whole;
  double total = 0;
  do {
    const bool isFirst = rest.size() == whole.size();
    double value = 0;
    const char* const end = rest.data() + rest.size();
    const auto [after, error] = std::from_chars(rest.data(), end, value, std::chars_format::fixed);
    if (error != std::errc() || !(value >= 0)) return std::nullopt;
    rest = {after, end};
    const std::string_view name = rest.substr(0, rest.find_first_of("0123456789"));
    rest.remove_prefix(name.size());
    const std::optional<double> unit = name.empty() && isFirst ? 1e9 : nanosecondsIn(trimmed(name));
    if (!unit) return std::nullopt;
    total += value * *unit;
  } while (!rest.empty());
  return std::chrono::nanoseconds(static_cast<int64_t>(std::min(total, kLongest)));
}

std::optional<uint64_t> parseSize(std::string_view text) {
  text = trimmed(text);
  if (const auto exact = parseNumber(text)) return exact;  // a double would round a large one
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;

  const std::string unit = lowercase(trimmed({rest, end}));
  if (!unit.empty() && unit != "b") {
    const size_t prefix = lowercase(kPrefixes).find(unit.front());
    const std::string_view suffix = std::string_view(unit).substr(1);
    if (prefix == std::string::npos || !(suffix.empty() || suffix == "b" || suffix == "ib")) {
      return std::nullopt;
    }
    value *= static_cast<double>(uint64_t{1024} << (10 * prefix));
  }
  if (value >= 0 && value < 0x1p64) return static_cast<uint64_t>(value);
  return std::nullopt;
}

}  // namespace memwalk
