#pragma once

#include <map>

#include "inspect/subject.hpp"
#include "report/any_report.hpp"

namespace memwalk {

// Those of the heap, and kByMapping.
std::vector<std::string> censusGroupingNames();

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

  MemoryUse& operator+=(const MemoryUse& other);
};

// Whether resident and swapped bytes rose by clearly more than a rise in size would explain.
inline bool outgrowsSize(double residentRise, double sizeRise) {
  return residentRise > 1.5 * std::max(sizeRise, 0.0);
}

struct CensusEntry : Tally {
  bool guessed = false;
  Tally lost;                         // where the census has looked for that
  std::optional<uint64_t> requested;  // of a stack that was recorded
  std::optional<MemoryUse> memory;    // of a mapping, of a part of a heap, or of the whole process
  bool isAlsoInGroups = false;        // its bytes are, so it tells only of pages being touched
};

using CensusGroups = std::map<std::string, CensusEntry>;

// One instant, summed by group: all that is kept of it for comparing with another.
struct Census : ReportHeader {
  std::string by;
  std::optional<Tally> total;  // unset if the heap is unreadable
  std::optional<Tally> lost;
  CensusGroups groups;
  bool isCut = false;                   // by --top, so a group that is absent may not be empty
  std::optional<CensusGroups> outside;  // the mappings that are no heap, and the heaps' pages
  std::optional<MemoryUse> memory;      // of the whole process
  std::vector<OwnerReport> owners;
};

struct CensusQuestion {
  std::string by;  // one of censusGroupingNames(), or empty: by stack if there are any, else type
  bool findsLost = false;  // tell what is lost of each group

  void stateNeeds(SubjectOptions& options) const;
  Census answer(const Subject& subject) const;
};

// Unset if the report cannot tell that grouping. Of a leak report, the groups are what is lost.
std::optional<Census> censusOf(const Report& report, std::string_view by);

}  // namespace memwalk
