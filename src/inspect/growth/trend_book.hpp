#pragma once

#include "inspect/growth/census.hpp"
#include "inspect/growth/trend.hpp"

namespace memwalk {

// Remembers groups from one sample to the next, in bounded room, and gives each its verdict.
class TrendBook {
 public:
  // What is lost or growing comes first, then the largest. `knowsLost` says whether the entries
  // tell what is lost. Each `time` is later than the last.
  std::vector<GroupTrend> record(double time, const CensusGroups& groups, bool knowsLost,
                                 const std::vector<LimitReport>& limits);

 private:
  struct Track {
    History bytes;
    History lost;
    std::vector<History> memory;  // one for each figure of a MemoryUse, if the groups have that
    size_t absences = 0;          // in a row
  };

  static void extend(Track& track, double time, const CensusEntry& entry, bool withMemory);
  void admit(const CensusGroups& groups);

  std::map<std::string, Track> tracks_;
  Track blank_;               // of a group that has always been empty
  bool isSelective_ = false;  // some group has gone without a track
};

}  // namespace memwalk
