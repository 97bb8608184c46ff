#pragma once

#include "questions/diff/group_totals.hpp"
#include "questions/watch/trend.hpp"
#include "questions/watch/watch_report.hpp"
#include "report/rows.hpp"

namespace memwalk {

// Keeps the history of each group in a bounded amount of memory, and gives each group a verdict.
class TrendTracker {
 public:
  // What is lost or growing comes first, then the largest. `knowsLost` says whether the entries
  // tell what is lost. Each `time` is later than the last.
  std::vector<GroupTrend> record(double time, const GroupTotals& groups, bool knowsLost,
                                 const std::vector<LimitReport>& limits);

 private:
  struct Track {
    History bytes;
    History lost;
    std::vector<History> memory;  // one for each figure of a MemoryUse, if the groups have that
    size_t absences = 0;          // in a row
  };

  static void extend(Track& track, double time, const GroupTotal& entry, bool withMemory);
  void admit(const GroupTotals& groups);

  std::map<std::string, Track> tracks_;
  Track blank_;               // of a group that has always been empty
  bool isSelective_ = false;  // there were too many groups to track them all
};

}  // namespace memwalk
