#pragma once

#include "report/report.hpp"

namespace memwalk {

// The grouping of the address space by owner. Its bytes are reserved ones, and its blocks regions.
inline constexpr std::string_view kByMapping = "mapping";

struct Change {
  int64_t blocks = 0;
  int64_t bytes = 0;
};

// It wraps around, as a saved report may hold any numbers.
inline int64_t addChanges(std::optional<int64_t> a, std::optional<int64_t> b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a.value_or(0)) + b.value_or(0));
}

struct GroupChange : Change {
  std::string key;
  bool guessed = false;
  Tally before;
  Tally after;
  std::optional<int64_t> resident;  // these two of a mapping
  std::optional<int64_t> swapped;

  int64_t residentAndSwapped() const { return addChanges(resident, swapped); }
  // The greater rise, of its bytes or of what is resident and swapped; else the greater fall.
  int64_t growth() const {
    const int64_t rise = std::max(bytes, residentAndSwapped());
    return rise > 0 ? rise : std::min(bytes, residentAndSwapped());
  }
};

struct DiffReport : Caveats {
  static constexpr std::string_view kCommand = "diff";

  TargetInfo before;
  TargetInfo after;
  std::optional<uint64_t> pauseNanoseconds;
  std::string by;
  bool lostOnly = false;  // leak reports were compared
  Change total;
  std::vector<GroupChange> groups;                  // those that changed, the largest growth first
  std::optional<std::vector<GroupChange>> outside;  // the same, of what `groups` does not count
  std::optional<int64_t> resident;                  // these two of the whole process
  std::optional<int64_t> swapped;
};

namespace verdict {
inline constexpr const char* kLost = "lost";
inline constexpr const char* kGrowing = "growing";
inline constexpr const char* kSteady = "steady";
}  // namespace verdict

// What a rate is of, where that is not the group's own bytes.
namespace measure {
inline constexpr const char* kResident = "resident";  // and swapped
inline constexpr const char* kReserved = "reserved";
}  // namespace measure

struct GroupTrend : Tally {
  std::string key;
  bool guessed = false;
  std::optional<std::string> verdict;  // unset while it is too early
  std::optional<Tally> lost;
  std::optional<double> bytesPerSecond;  // set if it grows
  std::optional<std::string> limit;      // that it would reach first
  std::optional<double> secondsToLimit;
  std::vector<uint64_t> recent;  // its bytes in the last few samples, the oldest first

  // These are of a mapping, and of the total, where they cover the whole process.
  std::optional<std::string> measure;  // of `bytesPerSecond`
  std::optional<uint64_t> resident;
  std::optional<uint64_t> swapped;
  std::optional<double> regionsPerSecond;
  std::optional<std::vector<uint64_t>> recentResident;  // with what is swapped

  bool grows() const { return bytesPerSecond || regionsPerSecond; }
};

// One sample of a watch.
struct WatchReport : ReportHeader {
  static constexpr std::string_view kCommand = "watch";

  double time = 0;  // all times are seconds; this one since 1970
  double elapsed = 0;
  uint64_t sample = 0;  // from 1
  double interval = 0;  // until the next
  bool stretched = false;
  std::string by;
  std::optional<GroupTrend> total;
  std::optional<uint64_t> resident;
  std::vector<GroupTrend> groups;   // what is lost or growing first, then the largest
  std::vector<GroupTrend> outside;  // what grows, of what `groups` does not count
};

}  // namespace memwalk
