#pragma once

#include <map>

#include "analysis/examine.hpp"
#include "questions/diff/diff_report.hpp"
#include "questions/map/map_report.hpp"
#include "report/report.hpp"

namespace memwalk {

// The heap's groupings, and kByMapping.
std::vector<std::string> totalsGroupingNames();

// What counts against each kind of limit. A figure that is not known is unset.
struct MemoryUse {
  using Figure = std::optional<uint64_t>;

  Figure reserved;
  Figure committed;
  Figure resident;
  Figure swapped;
  Figure charged;  // resident or swapped, less the pages of files, which the kernel can drop
  Figure locked;
  Figure regions;
  Figure own;  // anonymous, and shared with no other process

  MemoryUse& operator+=(const MemoryUse& other);
};

// Whether resident and swapped bytes rose by clearly more than a rise in size would explain.
inline bool outgrowsSize(double residentRise, double sizeRise) {
  return residentRise > 1.5 * std::max(sizeRise, 0.0);
}

struct GroupTotal : Tally {
  bool guessed = false;
  Tally lost;                         // if lost blocks were looked for
  std::optional<uint64_t> requested;  // of a stack that was recorded
  std::optional<MemoryUse> memory;    // of a mapping, of a part of a heap, or of the whole process
  // `groups` counts its bytes too, so it is listed only for its resident pages.
  bool isAlsoInGroups = false;
};

using GroupTotals = std::map<std::string, GroupTotal>;

// A target's memory at one instant, summed by group. This is all that diff and watch keep of it.
struct MemoryTotals : ReportHeader {
  std::string by;
  std::optional<Tally> total;  // unset if the heap is unreadable
  std::optional<Tally> lost;
  GroupTotals groups;
  bool isCut = false;                  // by --top, so a group that is absent may not be empty
  std::optional<GroupTotals> outside;  // the mappings that are no heap, and the heaps' pages
  std::optional<MemoryUse> memory;     // of the whole process
  std::vector<OwnerReport> owners;
};

struct TotalsQuestion {
  // One of totalsGroupingNames(), or empty: by stack if there are any, by holder if names lead to
  // most of the heap, and else by type.
  std::string by;
  bool findsLost = false;  // tell what is lost of each group

  void stateNeeds(AnalysisOptions& options) const;
  MemoryTotals answer(const Analysis& analysis) const;

  // The steps of answer(). The last two need `by` to be set, and by mapping there are no blocks to
  // count.
  std::string groupingFor(const Analysis& analysis) const;
  MemoryTotals countBlocks(const Analysis& analysis) const;
  MemoryTotals withMap(MemoryTotals blocks, MapReport map) const;
};

// Unset if the report cannot tell that grouping. Of a leak report, the groups are what is lost.
std::optional<MemoryTotals> totalsOf(const Report& report, std::string_view by);

}  // namespace memwalk
