#pragma once

#include "questions/heap/heap_history.hpp"
#include "questions/map/map_report.hpp"
#include "report/crash_rows.hpp"
#include "report/rows.hpp"

namespace memwalk {

struct CgroupReport {
  std::string group;
  std::optional<uint64_t> limit;  // only a cgroup that is the target may have none
  uint64_t used = 0;              // the sum of the rest
  uint64_t process = 0;
  uint64_t otherMembers = 0;
  uint64_t tmpfs = 0;
  uint64_t pageCache = 0;
  uint64_t kernel = 0;
  uint64_t unknown = 0;
  std::optional<uint64_t> oomKills;  // since it was made; read for a service

  static void jsonFields(auto& self, auto& field) {
    field("group", self.group);
    field("limit", self.limit);
    field("used", self.used);
    field("process", self.process);
    field("other_members", self.otherMembers);
    field("tmpfs", self.tmpfs);
    field("page_cache", self.pageCache);
    field("kernel", self.kernel);
    field("unknown", self.unknown);
    field.ifSet("oom_kills", self.oomKills);
  }
};

struct Finding {
  std::string finding;
  uint64_t bytes = 0;
  std::string text;
  std::string next;  // a command
  std::vector<std::string> remedies;
  std::optional<uint64_t> saves;      // the most that a remedy should take off its memory
  std::optional<std::string> cause;   // of free memory that is resident, where one is known
  bool isAboutHolder = false;         // its remedies replace those for a holder of its size
  std::optional<uint64_t> processes;  // of a service: how many have it

  static void jsonFields(auto& self, auto& field) {
    field("finding", self.finding);
    field.ifSet("cause", self.cause);
    field("bytes", self.bytes);
    field("text", self.text);
    field("remedies", self.remedies);
    field("saves", self.saves);
    field("next", self.next);
    field.ifSet("processes", self.processes);
  }
};

// The path of the row that sums the holders which are too small for one of their own.
inline constexpr std::string_view kOtherHolders = "others";

// A part of the heap, by the path that holds it.
struct HolderReport : Tally {
  std::string path;
  std::optional<std::string> type;  // unset for a sum of small holders
  bool guessed = false;
  bool isMixed = false;             // `type` holds the most, but its objects are of several
  std::optional<uint64_t> objects;  // that are at `path` itself
  std::optional<uint64_t> shared;   // the bytes that would stay alive if that holder let go
  // In a service: the processes that the row is summed over.
  std::optional<std::string> program;
  std::optional<uint64_t> processes;

  bool isSumOfOthers() const { return path == kOtherHolders && !type; }

  static void jsonFields(auto& self, auto& field) {
    field("path", self.path);
    field("type", self.type);
    Tally::jsonFields(self, field);
    field("objects", self.objects);
    field("guessed", self.guessed);
    field("mixed", self.isMixed);
    field("shared", self.shared);
    field.ifSet("program", self.program);
    field.ifSet("processes", self.processes);
  }
};

// A zone's memory in address order. Each cell is a digit: how many eighths of it are in use, or
// resident.
struct PageMap {
  std::string zone;
  uint64_t pagesPerCell = 1;
  std::string used;
  std::optional<std::string> resident;
};

// What has become of the memory that collectors have taken from the kernel.
struct ManagedReport {
  std::optional<uint64_t> live;  // these two are unset if what is reachable was not checked
  std::optional<uint64_t> garbage;
  uint64_t used = 0;
  uint64_t free = 0;                 // less what was returned
  std::optional<uint64_t> returned;  // or never touched; a plain core does not say

  static void jsonFields(auto& self, auto& field) {
    field("used", self.used);
    field("live", self.live);
    field("garbage", self.garbage);
    field("free", self.free);
    field("returned", self.returned);
  }
};

struct OverviewCharts {
  std::vector<PageMap> pageMaps;
  std::vector<RetainerRow> retainers;
  std::vector<Group> types;
  std::vector<Group> stacks;
};

struct OverviewReport : ReportHeader {
  static constexpr std::string_view kCommand = "overview";
  static const ReportType& reportType();
  Footprint total;
  std::vector<OwnerReport> owners;
  uint64_t threads = 0;
  std::vector<std::string> runtimes;  // whose own heaps are not walked
  std::optional<CgroupReport> cgroup;
  std::vector<LimitReport> limits;
  std::optional<Tally> lost;  // definitely and indirectly; unset if that was not checked
  std::optional<std::vector<HolderReport>> holders;  // the largest first; they add up to the heap
  std::optional<Finding> held;                       // the one that holds the most, in words
  std::optional<std::vector<Origin>> origins;        // of the holders by their paths, from a sample
  std::vector<Finding> findings;                     // the most bytes first
  std::vector<Finding> suggestions;
  std::optional<OverviewCharts> charts;
  std::optional<DeathReport> death;
  std::vector<DamageReport> damage;
  std::optional<ManagedReport> managed;
  std::optional<std::vector<KernelReport>> kernel;
  std::optional<uint64_t> forkedFrom;

  // How many processes of this program are in the service that it was looked at with. It is in no
  // saved report.
  uint64_t alike = 1;
  // These are of a service.
  std::optional<std::vector<ProcessReport>> processes;
  std::optional<uint64_t> outlier;  // the pid that stands out from its siblings

  // Of all its heaps.
  uint64_t bytesInUse() const {
    uint64_t bytes = 0;
    for (const OwnerReport& owner : owners) bytes += owner.heap ? owner.heap->used.bytes : 0;
    return bytes;
  }

  // Whether it accounts for about as much as `held` does, or more. What a forked worker still
  // shares with its parent is no part of its own size.
  bool explainsHeld(const Finding& finding) const {
    const uint64_t own = forkedFrom ? total.own().value_or(UINT64_MAX) : UINT64_MAX;
    return !held || finding.bytes >= std::min(held->bytes, own) / 10 * 9;
  }

  // Only one that is large enough has a next step.
  bool holderMatters() const { return held && !held->next.empty(); }

  static void jsonFields(auto& self, auto& field) {
    ReportHeader::jsonFields(self, field);
    field.ifSet("processes", self.processes);
    field.ifSet("outlier", self.outlier);
    field("total", self.total);
    field.rows("owners", self.owners);
    field("kernel", self.kernel);
    field("forked_from", self.forkedFrom);
    field("threads", self.threads);
    field("runtimes", self.runtimes);
    field("cgroup", self.cgroup);
    field("limits", self.limits);
    field("lost", self.lost);
    field.ifSet("death", self.death);
    field("damage", self.damage);
    field.ifSet("managed", self.managed);
    field.rowsIfSet("holders", self.holders);
    field.ifSet("held", self.held);
    field.ifSet("origins", self.origins);
    field.rows("findings", self.findings);
    field("suggestions", self.suggestions);
  }
};

namespace text {
void write(const OverviewReport& report, Page& page);
// The first lines of the overview, which need no pause.
void writeOpening(const OverviewReport& report, Page& page);
}  // namespace text

namespace html {
Page pageOf(const OverviewReport& report, RowLimit& limit);
}  // namespace html

}  // namespace memwalk
