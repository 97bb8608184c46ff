#include "base/units.hpp"
#include "questions/heap/captions.hpp"
#include "questions/heap/history_text.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualLiveStacks = 10;
constexpr size_t kUsualOtherStacks = 3;
constexpr size_t kUsualStackFrames = 6;

void addStack(const Group& group, const Page& page, Table& table) {
  std::vector<std::string> lines = {group.key};
  if (group.stack && !group.stack->empty())
    lines = describeStack(group.stack->frames(), kUsualStackFrames, page);
  const std::string error = group.error.value_or(0) != 0 ? " ±" + formatBytes(*group.error) : "";
  table.rows.push_back({formatBytes(group.bytes) + error, formatCount(group.blocks),
                        group.peak ? formatBytes(*group.peak) : "",
                        group.allocated ? formatBytes(group.allocated->bytes) : "",
                        group.oldestNanoseconds ? describeAge(*group.oldestNanoseconds) : "",
                        lines.front()});
  for (const std::string& line : std::span(lines).subspan(1))
    table.rows.push_back({"", "", "", "", "", "  " + line});
}

Table stackTable(const char* amount, const char* unit, std::string title) {
  return {{{amount}, {unit}, {"at peak"}, {"ever"}, {"oldest"}, left(std::move(title))}};
}

void writeLiveStacks(std::span<const Group> groups, Tally total, size_t usual, Table table,
                     std::string_view caption, Page& page) {
  for (const Group& group : groups.first(page.shown(groups.size(), usual))) {
    if (group.blocks == 0 && group.bytes == 0) break;
    addStack(group, page, table);
    total = total - group;
  }
  if (total.blocks != 0)
    table.sums.push_back(
        {formatBytes(total.bytes), formatCount(total.blocks), "", "", "", "others"});
  page.table(table, caption);
}

// The stacks that caused the peak may have little in use now, so they get a table of their own.
void writePeakStacks(const HeapReport& report, Page& page) {
  std::vector<const Group*> shrunk;
  const uint64_t live = report.used.value_or(Tally()).bytes;
  for (const Group& group : std::span(report.groups)) {
    const bool isShown =
        group.blocks != 0 &&
        &group < report.groups.data() + page.shown(report.groups.size(), kUsualLiveStacks);
    if (!isShown && group.peak.value_or(0) > group.bytes + live / kUsualLiveStacks)
      shrunk.push_back(&group);
  }
  std::ranges::stable_sort(shrunk, std::greater(), &Group::peak);
  shrunk.resize(page.shown(shrunk.size(), kUsualOtherStacks));
  Table table = stackTable("in use", "blocks", "larger at the peak");
  for (const Group* group : shrunk) addStack(*group, page, table);
  page.table(table);
}

}  // namespace

void writeStacks(const HeapReport& report, Page& page) {
  if (report.totals) page.paragraph(describeTotals(report));
  writeLiveStacks(report.groups, report.used.value_or(Tally()), kUsualLiveStacks,
                  stackTable("in use", "blocks", "allocated by"), kLiveStacksCaption, page);
  writePeakStacks(report, page);
  if (report.mappings) {
    Tally mapped;
    for (const Group& group : *report.mappings) mapped += group;
    writeLiveStacks(*report.mappings, mapped, kUsualOtherStacks,
                    stackTable("mapped", "regions", "mapped by"), "Anonymous mappings", page);
  }
  writeHistory(report, page);
}

}  // namespace memwalk::text
