#include <fmt/compile.h>

#include <bit>
#include <map>
#include <ostream>
#include <span>

#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/heap/captions.hpp"
#include "questions/heap/heap_report.hpp"
#include "report/text/crash_text.hpp"
#include "report/text/stack_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualZones = 20;
constexpr size_t kUsualGroups = 8;
constexpr size_t kUsualBins = 4;

std::vector<const ZoneReport*> largestZones(const HeapReport& report, size_t count) {
  std::vector<const ZoneReport*> zones;
  for (const ZoneReport& zone : report.zones) zones.push_back(&zone);
  std::stable_sort(zones.begin(), zones.end(),
                   [](auto* a, auto* b) { return a->bytes > b->bytes; });
  zones.resize(count);
  std::sort(zones.begin(), zones.end());  // back into their own order
  return zones;
}

void writeZones(const HeapReport& report, Page& page) {
  const bool anyUnread = std::any_of(report.zones.begin(), report.zones.end(),
                                     [](const ZoneReport& zone) { return zone.unread != 0; });
  Table table{{left("zone"),
               {"size"},
               {"in use"},
               {"blocks"},
               {"free"},
               {"blocks"},
               {anyUnread ? "unread" : ""}}};
  const auto rowOf = [&](std::string name, const ZoneReport& zone) {
    return std::vector<std::string>{std::move(name),
                                    formatBytes(zone.bytes),
                                    formatBytes(zone.used.bytes),
                                    formatCount(zone.used.blocks),
                                    formatBytes(zone.free.bytes),
                                    formatCount(zone.free.blocks),
                                    anyUnread ? formatBytes(zone.unread) : ""};
  };
  const auto shown = largestZones(report, page.shown(report.zones.size(), kUsualZones));
  ZoneReport rest;
  for (const ZoneReport& zone : report.zones) {
    if (std::binary_search(shown.begin(), shown.end(), &zone)) {
      table.rows.push_back(rowOf(zone.allocator + " " + zone.name, zone));
    } else {
      rest = {.bytes = rest.bytes + zone.bytes,
              .used = rest.used + zone.used,
              .free = rest.free + zone.free,
              .unread = rest.unread + zone.unread};
    }
  }
  if (shown.size() < report.zones.size())
    table.sums.push_back(rowOf(counted(report.zones.size() - shown.size(), "other"), rest));
  page.table(table, "Zones");
  for (const ZoneReport* zone : shown) {
    if (zone->lent == 0) continue;
    page.paragraph(
        fmt::format("{} of what {} {} has in use holds pools. Totals count it as theirs.",
                    formatBytes(zone->lent), zone->allocator, zone->name),
        Tone::Quiet);
  }
}

void writeHistogram(const HeapReport& report, Page& page) {
  std::map<int, Tally> buckets;  // by the power of two that the size does not exceed
  uint64_t most = 0;
  Tally total;
  for (const Group& group : report.groups) {
    total += group;
    const uint64_t size = std::clamp<uint64_t>(parseNumber(group.key).value_or(0), 32, INT64_MAX);
    most = std::max(most, (buckets[static_cast<int>(std::bit_width(size - 1))] += group).bytes);
  }
  if (total != report.used) return;  // it was saved with --top
  Table table{{{"size up to"}, {"blocks"}, {"in use"}, left("")}};
  for (const auto& [power, tally] : buckets) {
    table.rows.push_back({formatBytes(uint64_t{1} << power), formatCount(tally.blocks),
                          formatBytes(tally.bytes), bar(tally.bytes, most, 36)});
  }
  page.table(table, "By size");
}

void writeSizes(const HeapReport& report, Page& page) {
  Table table{{{"exact size"}, {"blocks"}, {"in use"}}};
  const size_t shown = page.shown(report.groups.size(), kUsualGroups);
  Tally rest = report.used.value_or(Tally());
  for (const Group& group : std::span(report.groups).first(shown)) {
    table.rows.push_back({formatCount(parseNumber(group.key).value_or(0)) + " B",
                          formatCount(group.blocks), formatBytes(group.bytes)});
    rest = rest - group;
  }
  if (rest.blocks != 0)
    table.sums.push_back({"others", formatCount(rest.blocks), formatBytes(rest.bytes)});
  page.table(table, "By exact size");
}

// Their names may be long, and so come last.
void writeNamedGroups(const HeapReport& report, Page& page) {
  constexpr size_t kUsualNames = 20;
  Table table{{{"in use"}, {"blocks"}, left(report.by)}};
  const auto shown = std::span(report.groups).first(page.shown(report.groups.size(), kUsualNames));
  Tally rest = report.used.value_or(Tally());
  for (const Group& group : shown) {
    table.rows.push_back({formatBytes(group.bytes), formatCount(group.blocks),
                          labelled(group.key, group.isKeyGuessed())});
    if (group.contents) table.rows.push_back({"", "", "  " + *group.contents});
    rest = rest - group;
  }
  if (rest.blocks != 0)
    table.sums.push_back({formatBytes(rest.bytes), formatCount(rest.blocks), "others"});
  page.table(table, kGroupsCaption);
  if (std::any_of(shown.begin(), shown.end(), std::mem_fn(&Group::isKeyGuessed)))
    page.explainGuesses();
}

std::string sizesOf(const BinReport& bin) {
  if (bin.smallest == bin.largest) return formatCount(bin.largest) + " B";
  return fmt::format("{} to {}", formatBytes(bin.smallest), formatBytes(bin.largest));
}

void addBins(std::vector<BinReport> bins, const Page& page, Table& table) {
  std::stable_sort(bins.begin(), bins.end(),
                   [](const BinReport& a, const BinReport& b) { return a.bytes > b.bytes; });
  const size_t shown =
      page.shown(bins.size(), bins.size() == kUsualBins + 1 ? bins.size() : kUsualBins);
  Tally rest;
  for (size_t i = 0; i < bins.size(); ++i) {
    if (i >= shown) {
      rest += bins[i];
    } else {
      table.rows.push_back(
          {"", formatCount(bins[i].blocks), formatBytes(bins[i].bytes), sizesOf(bins[i])});
    }
  }
  if (rest.blocks != 0) {
    table.rows.push_back({"", formatCount(rest.blocks), formatBytes(rest.bytes),
                          "in " + counted(bins.size() - shown, "more bin")});
  }
}

// A list of thread caches is shown thread by thread.
void addFreeList(const FreeListReport& list, const Page& page, Table& table) {
  std::map<std::optional<uint64_t>, std::vector<BinReport>> byThread;
  for (const BinReport& bin : *list.bins) byThread[bin.thread].push_back(bin);
  if (byThread.empty()) table.rows.push_back({list.list, "0", "0 B"});
  for (auto& [thread, bins] : byThread) {
    const size_t first = table.rows.size();
    Tally total;
    for (const BinReport& bin : bins) total += bin;
    if (bins.size() > 1) {
      table.rows.push_back({"", formatCount(total.blocks), formatBytes(total.bytes),
                            fmt::format("in {}:", counted(bins.size(), "bin"))});
    }
    addBins(std::move(bins), page, table);
    for (size_t row = first + 1; row < table.rows.size(); ++row)
      table.rows[row].back().insert(0, "  ");
    table.rows[first].front() = list.list + (thread ? fmt::format(", thread {}", *thread) : "");
  }
}

void writeFreeLists(const HeapReport& report, Page& page) {
  for (const ZoneReport* zone :
       largestZones(report, page.shown(report.zones.size(), kUsualZones))) {
    if (!zone->hasBins()) continue;
    Table table{{left(fmt::format("{} {}", zone->allocator, zone->name)),
                 {"blocks"},
                 {"free"},
                 left("block size")}};
    for (const FreeListReport& list : zone->freeLists) {
      if (list.bins) addFreeList(list, page, table);
    }
    page.table(table, "The free lists of " + table.columns.front().title);
  }
}

void writeFragmentation(const HeapReport& report, Page& page) {
  if (!report.free || !report.largestFree || report.free->blocks == 0) return;
  std::string where;
  for (const ZoneReport& zone : report.zones) {
    for (const FreeListReport& list : zone.freeLists) {
      if (where.empty() && list.largest == report.largestFree)
        where = fmt::format(" ({}, {})", zone.name, list.list);
    }
  }
  std::string text =
      fmt::format("The largest free block is {}{}.", formatBytes(*report.largestFree), where);
  if (const Tally rest = *report.free - Tally{1, *report.largestFree}; rest.blocks != 0) {
    text += fmt::format(" The other {} ({:.0f}% of what is free) is in {}, of {} on average.",
                        formatBytes(rest.bytes), 100 * report.fragmentation.value_or(0),
                        counted(rest.blocks, "piece"), formatBytes(rest.bytes / rest.blocks));
  }
  page.paragraph(text);
}

void writeBlocks(const BlockStream& blocks, Page& page) {
  std::ostream& out = page.raw();
  out << fmt::format("{:<16} {:>12}  {:<5}  {:<8}  {}\n", "address", "bytes", "state", "list",
                     "zone");
  std::map<std::string_view, std::string> names;
  const auto safe = [&](std::string_view name) -> const std::string& {
    std::string& known = names[name];
    if (known.empty()) known = printable(name);
    return known;
  };
  size_t left = page.shown(SIZE_MAX, SIZE_MAX);
  fmt::memory_buffer line;
  blocks([&](const BlockRow& row) {
    if (left-- == 0) return false;
    line.clear();
    fmt::format_to(fmt::appender(line), FMT_COMPILE("0x{:<14x} {:>12}  {}   {:<8}  {}\n"),
                   row.address.value, row.bytes, row.list ? "free" : "used",
                   safe(row.list.value_or("-")), safe(row.zone));
    return out.write(line.data(), static_cast<std::streamsize>(line.size())).good();
  });
}

}  // namespace

std::string conclusionOf(const HeapReport& report) {
  if (report.used && report.target.source == TargetKind::Recording)
    return describe(*report.used) + " in use";
  if (!report.used || !report.free) return "its heap cannot be read";
  return fmt::format("{} in use, {} free", describe(*report.used), formatBytes(report.free->bytes));
}

void write(const HeapReport& report, Page& page) {
  page.begin(report, conclusionOf(report));
  if (report.used && report.target.source == TargetKind::Recording) {
    writeStacks(report, page);
    return page.end(report);
  }
  writeCrash(std::nullopt, report.damage, page);
  writeZones(report, page);
  if (report.used && report.managed.value_or(Tally()).blocks != 0)
    page.paragraph(describeManaged(report.managed->bytes, report.used->bytes));
  if (const std::string text = describeFreePages(report.pages.value_or(HeapPages())); !text.empty())
    page.paragraph(text);
  if (std::any_of(report.zones.begin(), report.zones.end(), std::mem_fn(&ZoneReport::hasBins))) {
    writeFragmentation(report, page);
    writeFreeLists(report, page);
  } else if (!report.blocks && report.by == "size") {
    writeHistogram(report, page);
    writeSizes(report, page);
  }
  if (report.retainers) {
    writeRetainers(report, page);
  } else if (report.by == "stack") {
    writeStacks(report, page);
  } else if (report.by != "size" && report.by != "zone") {
    writeNamedGroups(report, page);
  }
  if (report.origins) writeOrigins(*report.origins, report.by == "size" ? " B" : "", page);
  page.end(report);
  if (report.blocks) writeBlocks(report.blocks, page);
}

}  // namespace memwalk::text
