#include <fmt/core.h>

#include <cmath>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualGrowthRows = 12;
constexpr size_t kUsualOutsideRows = 4;

std::string withSign(int64_t change, std::string (*format)(uint64_t)) {
  const auto bits = static_cast<uint64_t>(change);
  return change == 0 ? "0" : change > 0 ? "+" + format(bits) : "-" + format(0 - bits);
}

std::string groupLabel(const auto& group, std::string_view by) {
  const std::optional<uint64_t> size = by == "size" ? parseNumber(group.key) : std::nullopt;
  return size ? formatCount(*size) + " B" : labelled(group.key, group.guessed);
}

bool hasGuess(const auto& groups) {
  return std::any_of(groups.begin(), groups.end(), [](const auto& group) { return group.guessed; });
}

std::string sidesOf(const DiffReport& report) {
  const auto nameOfSide = [](const TargetInfo& side) {
    return side.pid ? fmt::format("{} (pid {})", side.program, *side.pid) : "an unknown process";
  };
  const std::string before = nameOfSide(report.before);
  const std::string after = nameOfSide(report.after);
  return before == after ? before : fmt::format("{} to {}", before, after);
}

constexpr auto kWorthMention = static_cast<int64_t>(256 * kKiB);

std::string describePageGrowth(const DiffReport& report) {
  const int64_t growth = addChanges(report.resident, report.swapped);
  if (growth < kWorthMention) return "";
  return fmt::format(" Its {} memory grew by {}.",
                     report.swapped.value_or(0) == 0 ? "resident" : "resident and swapped",
                     formatBytes(growth));
}

std::string describeChange(const DiffReport& report) {
  const char* const what = report.lostOnly           ? "what is lost"
                           : report.by == kByMapping ? "the address space"
                                                     : "the heap";
  if (report.total.bytes == 0) return fmt::format("{} is the same size.", what);
  return fmt::format("{} {} by {}.", what, report.total.bytes > 0 ? "grew" : "shrank",
                     withSign(report.total.bytes, formatBytes).substr(1));
}

// The greatest changes either way, in their order.
std::vector<GroupChange> greatestChanges(std::span<const GroupChange> groups, size_t count) {
  const auto weight = [](const GroupChange& group) {
    return std::abs(static_cast<double>(group.growth()));
  };
  size_t first = 0;
  size_t last = groups.size();
  for (; count > 0; --count) {
    if (first == 0 || weight(groups[first]) >= weight(groups[last - 1])) {
      ++first;
    } else {
      --last;
    }
  }
  std::vector<GroupChange> chosen(groups.data(), groups.data() + first);
  chosen.insert(chosen.end(), groups.data() + last, groups.data() + groups.size());
  return chosen;
}

void writeChanges(std::span<const GroupChange> groups, std::string_view by, size_t usual,
                  Page& page) {
  const bool ofMappings = by == kByMapping;
  const bool anySwapped = std::ranges::any_of(
      groups, [](const GroupChange& group) { return group.swapped.value_or(0) != 0; });
  Table table{{{ofMappings ? "reserved" : "bytes"},
               {ofMappings ? "regions" : "blocks"},
               {"now"},
               {ofMappings ? "resident" : ""},
               {anySwapped ? "swapped" : ""},
               left(std::string(by))}};
  const auto shown = greatestChanges(groups, page.shown(groups.size(), usual));
  for (const GroupChange& group : shown) {
    table.rows.push_back({withSign(group.bytes, formatBytes), withSign(group.blocks, formatCount),
                          formatBytes(group.after.bytes),
                          group.resident ? withSign(*group.resident, formatBytes) : "",
                          anySwapped ? withSign(group.swapped.value_or(0), formatBytes) : "",
                          groupLabel(group, by)});
  }
  if (shown.size() < groups.size())
    table.rows.push_back(
        {"", "", "", "", "", counted(groups.size() - shown.size(), "smaller change")});
  page.table(table);
  if (hasGuess(shown)) page.explainGuesses();
}

struct TimeUnit {
  const char* name;
  double seconds;
};
constexpr std::array kTimeUnits = {TimeUnit{"s", 1}, TimeUnit{"min", 60}, TimeUnit{"h", 3600},
                                   TimeUnit{"days", 86400}, TimeUnit{"years", 365 * 86400}};

std::string roughly(double seconds) {
  TimeUnit best = kTimeUnits.front();
  for (const TimeUnit& unit : kTimeUnits) {
    if (seconds >= 2 * unit.seconds) best = unit;
  }
  return fmt::format("{:.{}f} {}", seconds / best.seconds, seconds < 2 ? 1 : 0, best.name);
}

std::string rateOf(const GroupTrend& trend) {
  constexpr double kFastest = 1e15;
  if (!trend.bytesPerSecond && trend.regionsPerSecond)
    return fmt::format("+{:.0f} regions/min",
                       std::clamp(*trend.regionsPerSecond * 60, 1.0, kFastest));
  if (!trend.bytesPerSecond) return "";
  const double rate = std::clamp(*trend.bytesPerSecond, 0.0, kFastest);
  const TimeUnit unit = kTimeUnits.at(rate >= kKiB ? 0 : rate >= 1 ? 1 : 2);
  return fmt::format("+{}/{}{}", formatBytes(static_cast<uint64_t>(rate * unit.seconds)), unit.name,
                     trend.measure ? " " + *trend.measure : "");
}

std::string sparkline(std::span<const uint64_t> values) {
  constexpr std::array<std::string_view, 8> kLevels = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  if (values.empty()) return line;
  const auto [least, most] = std::ranges::minmax(values);
  const auto range = static_cast<double>(std::max<uint64_t>(most - least, 1));
  for (const uint64_t value : values) {
    const double share = static_cast<double>(value - least) / range;
    line += kLevels.at(static_cast<size_t>(share * (kLevels.size() - 1)));
  }
  return line;
}

void writeTrends(std::span<const GroupTrend> groups, std::string_view by, size_t usual,
                 Page& page) {
  Table table{{left("verdict"),
               {by == kByMapping ? "reserved" : "bytes"},
               {by == kByMapping ? "resident" : ""},
               left("trend"),
               {"rate"},
               left(std::string(by))}};
  const auto shown = groups.first(page.shown(groups.size(), usual));
  for (const GroupTrend& group : shown) {
    const uint64_t lost = group.lost.value_or(Tally()).bytes;
    const bool isPartlyLost = lost != 0 && lost != group.bytes;
    const bool isByPages = group.measure == measure::kResident && group.recentResident;
    table.rows.push_back({group.verdict.value_or("-"), formatBytes(group.bytes),
                          group.resident ? formatBytes(*group.resident) : "",
                          sparkline(isByPages ? *group.recentResident : group.recent),
                          rateOf(group),
                          groupLabel(group, by) +
                              (isPartlyLost ? fmt::format(" ({} lost)", formatBytes(lost)) : "")});
  }
  Tally rest;
  for (const GroupTrend& group : groups.subspan(shown.size())) rest += group;
  if (shown.size() < groups.size()) {
    table.rows.push_back(
        {"", formatBytes(rest.bytes), "", "", "", counted(groups.size() - shown.size(), "other")});
  }
  page.table(table);
  if (hasGuess(shown)) page.explainGuesses();
}

std::string describeTrend(const WatchReport& report) {
  if (!report.total) return "the heap cannot be read.";
  const GroupTrend& total = *report.total;
  std::string text = formatBytes(total.bytes) + (report.by == kByMapping ? " mapped" : " in use");
  if (total.lost && total.lost->blocks != 0)
    text += fmt::format(", {} of it lost", formatBytes(total.lost->bytes));
  if (total.measure && total.resident) {
    return fmt::format("{}. The process has {} resident, and is growing at {}.", text,
                       formatBytes(*total.resident), rateOf(total).substr(1));
  }
  if (total.grows()) return fmt::format("{}, growing at {}.", text, rateOf(total).substr(1));
  return text + (total.verdict ? "." : ". It is too early to tell what grows.");
}

void writeForecast(const WatchReport& report, Page& page) {
  const GroupTrend* soonest = nullptr;
  const auto consider = [&](const GroupTrend& trend) {
    if (!trend.limit || !trend.secondsToLimit) return;
    if (soonest == nullptr || trend.secondsToLimit < soonest->secondsToLimit) soonest = &trend;
  };
  if (report.total) consider(*report.total);
  for (const GroupTrend& group : report.groups) consider(group);
  for (const GroupTrend& group : report.outside) consider(group);
  if (soonest == nullptr) return;
  page.paragraph(
      fmt::format("At this rate it reaches its tightest limit ({}) in about {}.",
                  soonest->limit.value_or(""), roughly(soonest->secondsToLimit.value_or(0))),
      Tone::Warning);
}

std::string describePace(const WatchReport& report) {
  return fmt::format("Sample {}, after {}. Paused for {}. Interval {}{}.", report.sample,
                     roughly(report.elapsed),
                     formatDuration(std::chrono::nanoseconds(report.pauseNanoseconds.value_or(0))),
                     roughly(report.interval), report.stretched ? ", for --pause-budget" : "");
}

}  // namespace

void write(const DiffReport& report, Page& page) {
  page.begin(sidesOf(report), report, describeChange(report) + describePageGrowth(report));
  writeChanges(report.groups, report.by, kUsualGrowthRows, page);
  std::vector<GroupChange> grown = report.outside.value_or(std::vector<GroupChange>());
  std::erase_if(grown, [](const GroupChange& group) { return group.growth() < kWorthMention; });
  if (!grown.empty()) {
    page.paragraph("Outside the heaps' blocks, these grew:");
    writeChanges(grown, kByMapping, kUsualOutsideRows, page);
  }
  page.end({{}, report.complete, report.warnings, report.pauseNanoseconds});
}

void write(const WatchReport& report, Page& page) {
  page.begin(report, describeTrend(report));
  writeTrends(report.groups, report.by, kUsualGrowthRows, page);
  if (!report.outside.empty()) {
    page.paragraph("Outside the heaps' blocks:");
    writeTrends(report.outside, kByMapping, kUsualOutsideRows, page);
  }
  writeForecast(report, page);
  page.notes({report.complete, report.warnings});
  page.paragraph(describePace(report), Tone::Quiet);
}

}  // namespace memwalk::text
