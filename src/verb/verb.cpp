#include "verb/verb.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace memwalk::cli {

std::string Invocation::text(const std::string& name, const std::string& otherwise) const {
  return has(name) ? options.at(name) : otherwise;
}

std::optional<std::chrono::nanoseconds> Invocation::duration(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  if (const auto value = parseDuration(text(name))) return value;
  throw UsageError("{} takes a time such as 250ms, 2s, 10min or 1h, not '{}'.", name, text(name));
}

std::vector<std::string> Invocation::values(const std::string& name) const {
  std::vector<std::string> given;
  for (auto [entry, end] = repeated.equal_range(name); entry != end; ++entry)
    given.push_back(entry->second);
  return given;
}

std::optional<uint64_t> Invocation::number(const std::string& name, uint64_t least,
                                           uint64_t most) const {
  if (!has(name)) return std::nullopt;
  const std::optional<uint64_t> value = parseNumber(text(name));
  if (value && *value >= least && *value <= most) return value;
  throw UsageError("{} takes a whole number from {}{}, not '{}'.", name, least,
                   most == UINT64_MAX ? " up" : fmt::format(" to {}", most), text(name));
}

std::vector<const ReportType*> reportTypesOf(std::span<const Verb> verbs) {
  std::vector<const ReportType*> types;
  for (const Verb& verb : verbs) {
    for (const ReportType* type : verb.reports) {
      if (std::ranges::count(types, type) == 0) types.push_back(type);
    }
  }
  return types;
}

}  // namespace memwalk::cli
