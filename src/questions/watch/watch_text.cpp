#include <fmt/core.h>

#include <array>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/diff/diff_report.hpp"
#include "questions/watch/watch_report.hpp"
#include "report/text/page.hpp"
#include "report/text/process_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualTrendRows = 12;
constexpr size_t kUsualOutsideTrends = 4;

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
                     trend.measure ? " " + enumName(*trend.measure) : "");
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
    const bool isByPages = group.measure == Measure::Resident && group.recentResident;
    table.rows.push_back({group.verdict ? enumName(*group.verdict) : "-", formatBytes(group.bytes),
                          group.resident ? formatBytes(*group.resident) : "",
                          sparkline(isByPages ? *group.recentResident : group.recent),
                          rateOf(group),
                          labelOfGroup(group.key, group.guessed, by) +
                              (isPartlyLost ? fmt::format(" ({} lost)", formatBytes(lost)) : "")});
  }
  Tally rest;
  for (const GroupTrend& group : groups.subspan(shown.size())) rest += group;
  if (shown.size() < groups.size()) {
    table.rows.push_back(
        {"", formatBytes(rest.bytes), "", "", "", counted(groups.size() - shown.size(), "other")});
  }
  page.table(table);
  if (std::ranges::any_of(shown, &GroupTrend::guessed)) page.explainGuesses();
}

std::string describeTrend(const WatchReport& report) {
  if (!report.total) return "the heap cannot be read.";
  const GroupTrend& total = *report.total;
  std::string text = formatBytes(total.bytes) + (report.by == kByMapping ? " mapped" : " in use");
  if (total.lost && total.lost->blocks != 0)
    text += fmt::format(", {} of it lost", formatBytes(total.lost->bytes));
  if (total.measure && total.resident) {
    return fmt::format("{}. The {} has {} resident, and is growing at {}.", text,
                       report.target.service ? "service" : "process", formatBytes(*total.resident),
                       rateOf(total).substr(1));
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

void writeTurnover(const WatchReport& report, Page& page) {
  if (report.joined && !report.joined->empty())
    page.paragraph(fmt::format("New since the last sample: {}.", listPids(*report.joined)));
  if (report.left && !report.left->empty())
    page.paragraph(fmt::format("Gone since the last sample: {}.", listPids(*report.left)));
}

std::string describeSampling(const WatchReport& report) {
  return fmt::format("Sample {}, after {}. {} {}. Interval {}{}.", report.sample,
                     roughly(report.elapsed),
                     report.target.service ? "Longest pause" : "Paused for",
                     formatDuration(std::chrono::nanoseconds(report.pauseNanoseconds.value_or(0))),
                     roughly(report.interval), report.stretched ? ", for --pause-budget" : "");
}

}  // namespace

void write(const WatchReport& report, Page& page) {
  page.begin(report, describeTrend(report));
  writeTrends(report.groups, report.by, kUsualTrendRows, page);
  if (!report.outside.empty()) {
    page.paragraph("Outside the heaps' blocks:");
    writeTrends(report.outside, kByMapping, kUsualOutsideTrends, page);
  }
  writeForecast(report, page);
  writeTurnover(report, page);
  page.notes(report);
  page.paragraph(describeSampling(report), Tone::Quiet);
}

}  // namespace memwalk::text
