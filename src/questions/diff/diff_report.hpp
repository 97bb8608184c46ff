#pragma once

#include <algorithm>

#include "base/tally.hpp"
#include "report/header.hpp"

namespace memwalk {

// The grouping of the address space by owner. Its bytes are reserved ones, and its blocks regions.
inline constexpr std::string_view kByMapping = "mapping";

struct Change {
  int64_t blocks = 0;
  int64_t bytes = 0;

  static void jsonFields(auto& self, auto& field) {
    field("blocks", self.blocks);
    field("bytes", self.bytes);
  }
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
  std::optional<int64_t> resident;  // these three of a mapping
  std::optional<int64_t> swapped;
  std::optional<int64_t> own;  // anonymous pages that no other process shares

  int64_t residentAndSwapped() const { return addChanges(resident, swapped); }
  // The largest of its rises in bytes, in resident and swapped memory and in private memory. If
  // none rose, the larger fall.
  int64_t growth() const {
    const int64_t rise = std::max({bytes, residentAndSwapped(), own.value_or(0)});
    return rise > 0 ? rise : std::min(bytes, residentAndSwapped());
  }

  static void jsonFields(auto& self, auto& field) {
    field("key", self.key);
    Change::jsonFields(self, field);
    field("guessed", self.guessed);
    field("before", self.before);
    field("after", self.after);
    field.ifSet("resident", self.resident);
    field.ifSet("swapped", self.swapped);
    field.ifSet("private", self.own);
  }
};

struct DiffReport : Caveats {
  static constexpr std::string_view kCommand = "diff";
  static const ReportType& reportType();

  TargetInfo before;
  TargetInfo after;
  std::optional<uint64_t> pauseNanoseconds;
  std::string by;
  bool lostOnly = false;  // leak reports were compared
  Change total;
  std::vector<GroupChange> groups;                  // those that changed, the largest growth first
  std::optional<std::vector<GroupChange>> outside;  // the same, of what `groups` does not count
  std::optional<int64_t> resident;                  // these three of the whole process
  std::optional<int64_t> swapped;
  std::optional<int64_t> own;

  static void jsonFields(auto& self, auto& field) {
    field("before", self.before);
    field("after", self.after);
    field("complete", self.complete);
    field("warnings", self.warnings);
    field.ifSet("pause_ns", self.pauseNanoseconds);
    field("by", self.by);
    field("lost_only", self.lostOnly);
    field("total", self.total);
    field("resident", self.resident);
    field("swapped", self.swapped);
    field("private", self.own);
    field.rows("groups", self.groups);
    field.rows("outside", self.outside);
  }
};

// A size with its unit, or a name with its mark if it is a guess.
std::string labelOfGroup(const std::string& key, bool guessed, std::string_view by);

namespace text {
void write(const DiffReport& report, Page& page);
}  // namespace text

namespace html {
Page pageOf(const DiffReport& report, RowLimit& limit);
}  // namespace html

}  // namespace memwalk
