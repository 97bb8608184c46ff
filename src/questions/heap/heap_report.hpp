#pragma once

#include <memory>
#include <span>

#include "base/footprint.hpp"
#include "questions/heap/heap_history.hpp"
#include "report/block_stream.hpp"
#include "report/crash_rows.hpp"
#include "report/header.hpp"
#include "report/rows.hpp"

namespace memwalk {

class ObjectGraph;

struct BinReport : Tally {
  uint64_t smallest = 0;
  uint64_t largest = 0;
  std::optional<uint64_t> thread;

  static void jsonFields(auto& self, auto& field) {
    Tally::jsonFields(self, field);
    field("smallest", self.smallest);
    field("largest", self.largest);
    field("thread", self.thread);
  }
};

struct FreeListReport : Tally {
  std::string list;
  uint64_t largest = 0;
  std::optional<std::vector<BinReport>> bins;

  static void jsonFields(auto& self, auto& field) {
    field("list", self.list);
    Tally::jsonFields(self, field);
    field("largest", self.largest);
    field.ifSet("bins", self.bins);
  }
};

struct ZoneReport {
  std::string allocator;
  std::string name;
  uint64_t bytes = 0;  // used + free + overhead + unread
  Tally used;
  Tally free;
  uint64_t overhead = 0;
  uint64_t unread = 0;
  uint64_t lent = 0;  // of `used`, to the zones that lie in its blocks
  std::vector<FreeListReport> freeLists;
  std::optional<HeapPages> pages;

  bool hasBins() const { return !freeLists.empty() && freeLists.front().bins; }

  static void jsonFields(auto& self, auto& field) {
    field("allocator", self.allocator);
    field("name", self.name);
    field("bytes", self.bytes);
    field("used", self.used);
    field("free", self.free);
    field("overhead", self.overhead);
    field("unread", self.unread);
    field("lent", self.lent);
    field("pages", self.pages);
    field("free_lists", self.freeLists);
  }
};

struct HeapReport : ReportHeader {
  static constexpr std::string_view kCommand = "heap";
  static const ReportType& reportType();

  std::optional<Tally> used;
  std::optional<Tally> free;
  std::optional<uint64_t> reclaimable;
  std::optional<HeapPages> pages;
  std::optional<Tally> managed;  // the part of `used` that is in a collector's zones
  std::optional<uint64_t> largestFree;
  std::optional<double> fragmentation;  // the share of free bytes outside the largest free block
  std::vector<ZoneReport> zones;
  std::vector<DamageReport> damage;
  std::string by;
  std::vector<Group> groups;                          // of used blocks, largest first
  std::optional<std::vector<RetainerRow>> retainers;  // a tree, depth first
  std::optional<std::vector<Group>> mappings;         // the anonymous ones, by stack
  std::optional<RunTotals> totals;
  std::optional<std::vector<SizeClass>> sizes;
  std::optional<std::vector<HeapMoment>> timeline;
  std::optional<uint64_t> sampleInterval;  // in bytes
  std::optional<std::vector<Origin>> origins;
  BlockStream blocks;
  std::shared_ptr<const ObjectGraph> graph;  // for a format that needs it

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field("used", self.used);
    field("free", self.free);
    field("managed", self.managed);
    field("reclaimable", self.reclaimable);
    field("pages", self.pages);
    field("largest_free", self.largestFree);
    field("fragmentation", self.fragmentation);
    field("zones", self.zones);
    field("damage", self.damage);
    field("by", self.by);
    field.rows("groups", self.groups);
    field.rowsIfSet("mappings", self.mappings);
    field.rowsIfSet("retainers", self.retainers);
    field.ifSet("totals", self.totals);
    field.ifSet("sizes", self.sizes);
    field.ifSet("timeline", self.timeline);
    field.ifSet("sample_interval", self.sampleInterval);
    field.ifSet("origins", self.origins);
    field("blocks", self.blocks);
  }
};

namespace text {
void write(const HeapReport& report, Page& page);
std::string conclusionOf(const HeapReport& report);
void writeRetainers(const HeapReport& report, Page& page);
void writeStacks(const HeapReport& report, Page& page);
void writeHistory(const HeapReport& report, Page& page);
// `unit` follows the key of each group.
void writeOrigins(std::span<const Origin> origins, std::string_view unit, Page& page);
}  // namespace text

namespace html {
Page pageOf(const HeapReport& report, RowLimit& limit);
}  // namespace html

}  // namespace memwalk
