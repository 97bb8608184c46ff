#pragma once

#include "base/tally.hpp"
#include "report/header.hpp"

namespace memwalk {

enum class Verdict { Lost, Growing, Steady };
constexpr auto namesOf(Verdict /*any*/) { return enumNames("lost", "growing", "steady"); }

// What a rate is of, where that is not the group's own bytes. Resident includes swapped.
enum class Measure { Resident, Reserved };
constexpr auto namesOf(Measure /*any*/) { return enumNames("resident", "reserved"); }

struct GroupTrend : Tally {
  std::string key;
  bool guessed = false;
  std::optional<Verdict> verdict;  // unset while it is too early
  std::optional<Tally> lost;
  std::optional<double> bytesPerSecond;  // set if it grows
  std::optional<std::string> limit;      // that it would reach first
  std::optional<double> secondsToLimit;
  std::vector<uint64_t> recent;  // its bytes in the last few samples, the oldest first

  // These are of a mapping, and of the total, where they cover the whole process.
  std::optional<Measure> measure;  // of `bytesPerSecond`
  std::optional<uint64_t> resident;
  std::optional<uint64_t> swapped;
  std::optional<double> regionsPerSecond;
  std::optional<std::vector<uint64_t>> recentResident;  // with what is swapped

  bool grows() const { return bytesPerSecond || regionsPerSecond; }

  static void jsonFields(auto& self, auto& field) {
    field("key", self.key);
    Tally::jsonFields(self, field);
    field("guessed", self.guessed);
    field("verdict", self.verdict);
    field("lost", self.lost);
    field("bytes_per_second", self.bytesPerSecond);
    field("limit", self.limit);
    field("seconds_to_limit", self.secondsToLimit);
    field("recent", self.recent);
    field.ifSet("measure", self.measure);
    field.ifSet("resident", self.resident);
    field.ifSet("swapped", self.swapped);
    field.ifSet("regions_per_second", self.regionsPerSecond);
    field.ifSet("recent_resident", self.recentResident);
  }
};

// One sample of a watch.
struct WatchReport : ReportHeader {
  static constexpr std::string_view kCommand = "watch";
  static const ReportType& reportType();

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
  // Of a service, after its first sample: the pids that are new since the last, and those that are
  // gone.
  std::optional<std::vector<uint64_t>> joined;
  std::optional<std::vector<uint64_t>> left;

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field("time", self.time);
    field("elapsed", self.elapsed);
    field("sample", self.sample);
    field("interval", self.interval);
    field("stretched", self.stretched);
    field("by", self.by);
    field("total", self.total);
    field("resident", self.resident);
    field.rows("groups", self.groups);
    field.rows("outside", self.outside);
    field.ifSet("joined", self.joined);
    field.ifSet("left", self.left);
  }
};

namespace text {
void write(const WatchReport& report, Page& page);
}  // namespace text

}  // namespace memwalk
