#include "questions/diff/diff_text.hpp"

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

std::string sidesOf(const DiffReport& report) {
  const auto nameOfSide = [](const TargetInfo& side) {
    if (side.service) return nameOf(side);
    return side.pid ? fmt::format("{} (pid {})", side.program, *side.pid) : "an unknown process";
  };
  const std::string before = nameOfSide(report.before);
  const std::string after = nameOfSide(report.after);
  return before == after ? before : fmt::format("{} to {}", before, after);
}

constexpr auto kWorthMention = static_cast<int64_t>(256 * kKiB);

// The private memory that it gained with no rise in its resident size.
int64_t unsharedBy(const auto& change) {
  return addChanges(change.own, -std::max<int64_t>(0, change.resident.value_or(0)));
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
                  std::string_view caption, Page& page) {
  const bool ofMappings = by == kByMapping;
  const bool anySwapped = std::ranges::any_of(
      groups, [](const GroupChange& group) { return group.swapped.value_or(0) != 0; });
  const bool anyUnshared = std::ranges::any_of(
      groups, [](const GroupChange& group) { return unsharedBy(group) >= kWorthMention; });
  Table table{{{ofMappings ? "reserved" : "bytes"},
               {ofMappings ? "regions" : "blocks"},
               {"now"},
               {ofMappings ? "resident" : ""},
               {anyUnshared ? "private" : ""},
               {anySwapped ? "swapped" : ""},
               left(std::string(by))}};
  const auto shown = greatestChanges(groups, page.shown(groups.size(), usual));
  for (const GroupChange& group : shown) {
    table.rows.push_back({withSign(group.bytes, formatBytes), withSign(group.blocks, formatCount),
                          formatBytes(group.after.bytes),
                          group.resident ? withSign(*group.resident, formatBytes) : "",
                          anyUnshared ? withSign(group.own.value_or(0), formatBytes) : "",
                          anySwapped ? withSign(group.swapped.value_or(0), formatBytes) : "",
                          labelOfGroup(group.key, group.guessed, by)});
  }
  if (shown.size() < groups.size())
    table.sums.push_back(
        {"", "", "", "", "", "", counted(groups.size() - shown.size(), "smaller change")});
  page.table(table, caption);
  if (std::ranges::any_of(shown, &GroupChange::guessed)) page.explainGuesses();
}

}  // namespace

std::string describeChange(const DiffReport& report) {
  const char* const what = report.lostOnly           ? "what is lost"
                           : report.by == kByMapping ? "the address space"
                                                     : "the heap";
  if (report.total.bytes == 0) return fmt::format("{} is the same size.", what);
  return fmt::format("{} {} by {}.", what, report.total.bytes > 0 ? "grew" : "shrank",
                     withSign(report.total.bytes, formatBytes).substr(1));
}

std::string describePageGrowth(const DiffReport& report) {
  const int64_t growth = addChanges(report.resident, report.swapped);
  if (report.own && unsharedBy(report) >= std::max(4 * kWorthMention, growth)) {
    return fmt::format("Its private memory grew by {}{}.", formatBytes(*report.own),
                       report.before.pid == report.after.pid
                           ? fmt::format(", as it no longer shares {} of copy-on-write pages",
                                         formatBytes(unsharedBy(report)))
                           : "");
  }
  if (growth < kWorthMention) return "";
  return fmt::format("Its {} memory grew by {}.",
                     report.swapped.value_or(0) == 0 ? "resident" : "resident and swapped",
                     formatBytes(growth));
}

void write(const DiffReport& report, Page& page) {
  const std::string growth = describePageGrowth(report);
  page.begin(sidesOf(report), report,
             describeChange(report) + (growth.empty() ? "" : " " + growth));
  writeChanges(report.groups, report.by, kUsualGrowthRows, kChangesCaption, page);
  std::vector<GroupChange> grown = report.outside.value_or(std::vector<GroupChange>());
  std::erase_if(grown, [](const GroupChange& group) { return group.growth() < kWorthMention; });
  if (!grown.empty()) {
    page.paragraph("Outside the heaps' blocks, these grew:");
    writeChanges(grown, kByMapping, kUsualOutsideRows, kOutsideCaption, page);
  }
  page.end({report, {}, report.pauseNanoseconds});
}

}  // namespace memwalk::text
