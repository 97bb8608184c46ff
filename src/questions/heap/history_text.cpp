#include "questions/heap/history_text.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/saturating.hpp"
#include "base/units.hpp"
#include "questions/heap/captions.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualHistoryStacks = 3;
constexpr size_t kUsualHistoryFrames = 4;
constexpr size_t kHistoryBarWidth = 32;

uint64_t callsOf(const Group& group) { return group.allocated.value_or(Tally()).blocks; }
uint64_t temporaryOf(const Group& group) { return group.temporary.value_or(0); }

// The stack takes the last column, and as many rows as it needs.
void addStackRows(std::vector<std::string> figures, std::span<const Frame> stack, const Page& page,
                  Table& table) {
  const char* indent = "";
  for (const std::string& line : describeStack(stack, kUsualHistoryFrames, page)) {
    table.rows.push_back(std::exchange(figures, std::vector<std::string>(figures.size())));
    table.rows.back().push_back(std::exchange(indent, "  ") + line);
  }
}

void writeBusiest(const HeapReport& report, std::span<const Group* const> groups, std::string title,
                  Page& page) {
  const bool hasTemporary = report.totals->temporary.has_value();
  Table table{{{"calls"}, {hasTemporary ? "temporary" : ""}, {"ever"}, left(std::move(title))}};
  for (const Group* group : groups) {
    addStackRows(
        {formatCount(callsOf(*group)), hasTemporary ? formatCount(temporaryOf(*group)) : "",
         formatBytes(group->allocated.value_or(Tally()).bytes)},
        group->stack->frames(), page, table);
  }
  page.table(table);
}

void writeCalls(const HeapReport& report, Page& page) {
  constexpr uint64_t kLeastShare = 100;
  std::vector<const Group*> busiest = rankStacks(report, callsOf);
  busiest.resize(page.shown(busiest.size(), kUsualHistoryStacks));
  std::vector<const Group*> temporary = rankStacks(report, temporaryOf);
  temporary.resize(page.shown(temporary.size(), kUsualHistoryStacks));
  std::erase_if(temporary, [&](const Group* group) {
    return std::ranges::count(busiest, group) != 0 ||
           temporaryOf(*group) < report.totals->temporary.value_or(0) / kLeastShare;
  });
  writeBusiest(report, busiest, "the most calls", page);
  writeBusiest(report, temporary, "also often temporary", page);
}

void writeSizeClasses(std::span<const SizeClass> sizes, Page& page) {
  uint64_t most = 0;
  for (const SizeClass& size : sizes) most = std::max(most, size.calls);
  Table table{{{"size up to"}, {"calls"}, left("")}};
  for (const SizeClass& size : sizes) {
    table.rows.push_back(
        {formatBytes(size.upTo), formatCount(size.calls), bar(size.calls, most, kHistoryBarWidth)});
  }
  page.table(table, "Sizes asked for");
}

// A row for each tenth of the run, with the most that was seen in it.
void writeTimeline(std::span<const HeapMoment> moments, Page& page) {
  constexpr uint64_t kRows = 10;
  if (moments.empty() || moments.back().nanoseconds == 0) return;
  std::map<uint64_t, HeapMoment> rows;
  uint64_t most = 0;
  bool hasResident = false;
  for (const HeapMoment& moment : moments) {
    HeapMoment& row = rows[moment.nanoseconds / (moments.back().nanoseconds / kRows + 1)];
    if (moment.heap >= row.heap) row = {moment.nanoseconds, moment.heap, row.resident};
    row.resident = std::max(row.resident, moment.resident);
    most = std::max(most, moment.heap);
    hasResident = hasResident || moment.resident;
  }
  Table table{{{"time"}, {hasResident ? "resident" : ""}, {"heap"}, left("")}};
  for (const auto& [tenth, row] : rows) {
    table.rows.push_back({describeAge(row.nanoseconds),
                          row.resident ? formatBytes(*row.resident) : "", formatBytes(row.heap),
                          bar(row.heap, most, kHistoryBarWidth)});
  }
  page.table(table, kTimelineCaption);
}

// A stack that is not listed had less than any that is, and no more than what they leave.
uint64_t mostHeldAt(const HeapMoment& moment, const std::string& key) {
  uint64_t rest = moment.heap;
  uint64_t smallest = moment.heap;
  for (const StackShare& share : *moment.stacks) {
    if (share.key == key) return share.bytes;
    rest -= std::min(rest, share.bytes);
    smallest = std::min(smallest, share.bytes);
  }
  return std::min(rest, smallest);
}

struct Growth {
  struct Row {
    const Group* group;
    uint64_t bytes;  // at least
  };
  uint64_t from = 0;  // in nanoseconds
  uint64_t until = 0;
  std::vector<Row> rows;
};

// The stacks that grew in the second half of the run, the most first. For a program that has since
// freed most of its heap, the run ends at the peak.
Growth findGrowth(const HeapReport& report) {
  constexpr uint64_t kLeastShare = 100;
  if (!report.timeline || report.timeline->empty()) return {};
  const std::vector<HeapMoment>& moments = *report.timeline;
  const HeapMoment* end = &moments.back();
  const HeapMoment& peak = *std::ranges::max_element(moments, {}, &HeapMoment::heap);
  if (end->heap < peak.heap / 4) end = &peak;
  const HeapMoment* start = nullptr;
  for (const HeapMoment& moment : moments) {
    if (moment.stacks && moment.nanoseconds <= end->nanoseconds / 2) start = &moment;
  }
  if (start == nullptr || !end->stacks || end->nanoseconds == 0) return {};
  Growth growth{start->nanoseconds, end->nanoseconds};
  for (const StackShare& share : *end->stacks) {
    const uint64_t bytes = minus(share.bytes, mostHeldAt(*start, share.key));
    if (bytes <= std::max(end->heap / kLeastShare, 2 * report.sampleInterval.value_or(0))) continue;
    const auto group = std::ranges::find(report.groups, share.key, &Group::key);
    if (group != report.groups.end() && group->stack) growth.rows.push_back({&*group, bytes});
  }
  std::ranges::stable_sort(growth.rows, std::greater(), &Growth::Row::bytes);
  return growth;
}

void writeGrowth(const HeapReport& report, Page& page) {
  Growth growth = findGrowth(report);
  growth.rows.resize(page.shown(growth.rows.size(), kUsualHistoryStacks));
  Table table{
      {{"grew by"},
       left(fmt::format("from {} to {}", describeAge(growth.from), describeAge(growth.until)))}};
  for (const Growth::Row& row : growth.rows)
    addStackRows({formatBytes(row.bytes)}, row.group->stack->frames(), page, table);
  page.table(table, "What grew");
}

}  // namespace

std::string describeTotals(const HeapReport& report) {
  const RunTotals& totals = *report.totals;
  if (report.sampleInterval && totals.calls == 0)
    return "The run allocated too little for any block to be sampled. Give --sample a smaller "
           "size.";
  const char* const about = report.sampleInterval ? "about " : "";
  const std::string temporary =
      totals.temporary ? fmt::format(", {} of them temporary", formatCount(*totals.temporary)) : "";
  return fmt::format(
      "The run made {0}{1}{2}, for {3} in all. The heap peaked at {0}{4}, after {5}.", about,
      counted(totals.calls, "allocation"), temporary, formatBytes(totals.allocated),
      formatBytes(totals.peak), describeAge(totals.peakNanoseconds));
}

uint64_t peakOf(const Group& group) { return group.peak.value_or(0); }

std::vector<const Group*> rankStacks(const HeapReport& report, uint64_t (*amount)(const Group&)) {
  std::vector<const Group*> ranked;
  for (const Group& group : report.groups) {
    if (group.stack && amount(group) != 0) ranked.push_back(&group);
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const Group* group) { return amount(*group); });
  return ranked;
}

void writeHistory(const HeapReport& report, Page& page) {
  if (!report.totals) return;
  writeCalls(report, page);
  if (report.sizes) writeSizeClasses(*report.sizes, page);
  if (report.timeline) writeTimeline(*report.timeline, page);
  writeGrowth(report, page);
  if (report.totals->temporary.value_or(0) != 0)
    page.paragraph("A temporary block is one that the thread's next call freed.", Tone::Quiet);
}

void writeOrigins(std::span<const Origin> origins, std::string_view unit, Page& page) {
  constexpr size_t kUsualOrigins = 5;
  Table table{{{"share"}, {"samples"}, left("allocated by")}};
  const std::string* group = nullptr;
  for (const Origin& origin : origins.first(page.shown(origins.size(), kUsualOrigins))) {
    if (group == nullptr || *group != origin.group)
      table.rows.push_back({"", "", fmt::format("{}{}:", origin.group, unit)});
    group = &origin.group;
    addStackRows({fmt::format("{:.0f}%", 100 * origin.share), formatCount(origin.samples)},
                 origin.stack, page, table);
  }
  page.table(table, kOriginsCaption);
}

}  // namespace memwalk::text
