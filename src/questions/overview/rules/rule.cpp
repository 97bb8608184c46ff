#include "questions/overview/rules/rule.hpp"

#include "base/text.hpp"

namespace memwalk::rules {

uint64_t wholeOf(const OverviewReport& report) {
  return report.total.resident.value_or(report.total.dumped.value_or(0)) +
         report.total.swapped.value_or(0);
}

bool matters(uint64_t bytes, const OverviewReport& report, uint64_t leastPercent) {
  return bytes >= std::max(kMiB, kLeastBytesThatMatter / report.alike) &&
         bytes >= wholeOf(report) / 100 * leastPercent;
}

bool hasModule(const Target& target, std::string_view prefix) {
  return baseName(target.program).starts_with(prefix) ||
         std::ranges::any_of(target.regions, [&](const Region& region) {
           return region.executable && baseName(region.name).starts_with(prefix);
         });
}

std::string listHolders(const std::vector<HolderShare>& shares) {
  std::vector<std::string> names;
  for (const auto& [path, bytes] : shares) {
    if (bytes >= shares.front().bytes / 10)
      names.push_back(fmt::format("{} ({})", path.text(), formatBytes(bytes)));
  }
  return listed(names);
}

}  // namespace memwalk::rules
