#include "questions/overview/overview_text.hpp"

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "questions/heap/heap_report.hpp"
#include "questions/map/kernel_rows.hpp"
#include "questions/map/processes_text.hpp"
#include "questions/map/slices.hpp"
#include "report/text/crash_text.hpp"
#include "report/text/page.hpp"
#include "report/text/process_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kBarWidth = 24;

void writeSlices(const std::vector<Slice>& slices, uint64_t whole, std::string_view caption,
                 Page& page) {
  Table table{{left("", 26), {""}, left(""), left("")}};
  for (const Slice& slice : slices) {
    if (slice.bytes != 0)
      table.rows.push_back({slice.label, formatBytes(slice.bytes),
                            bar(slice.bytes, whole, kBarWidth), slice.remark});
  }
  page.table(table, caption);
}

void writeWhereItIs(const OverviewReport& report, Page& page) {
  const std::vector<Slice> slices = slicesOf(report.owners, report.threads);
  uint64_t whole = 0;
  for (const Slice& slice : slices) whole += slice.bytes;
  writeSlices(slices, whole, kWhereCaption, page);
}

std::string describeCollected(const OverviewReport& report) {
  if (!report.managed) return "";
  const ManagedReport& managed = *report.managed;
  std::string text = fmt::format(
      "The collected heap has {}, and {} free.",
      managed.live ? fmt::format("{} of live data, {} of garbage", formatBytes(*managed.live),
                                 formatBytes(managed.garbage.value_or(0)))
                   : formatBytes(managed.used) + " in use",
      formatBytes(managed.free));
  if (managed.returned.value_or(0) != 0) {
    text += fmt::format(" Another {} was returned to the kernel, or never touched.",
                        formatBytes(*managed.returned));
  }
  return text + " " + describeManaged(managed.used, report.bytesInUse());
}

void writeFinding(const Finding& finding, Page& page) {
  page.advice(withRemedies(finding.text, finding), finding.next);
}

std::string describeType(const HolderReport& holder) {
  constexpr size_t kWidestType = 28;
  if (!holder.type) return "";
  const std::string shared = describeShared(holder);
  return shortened(printable(labelled(*holder.type, holder.guessed)), kWidestType) +
         (holder.isMixed ? " etc." : "") + (shared.empty() ? "" : ", " + shared);
}

// People search their source for a path, so it is cut to the screen's width only if no holder is
// large enough to matter.
void writeHolders(const OverviewReport& report, Page& page) {
  constexpr size_t kRoomForPathAndType = 55;
  constexpr uint64_t kSmallHeap = 4 * kMiB;
  const std::span<const HolderReport> holders = *report.holders;
  const bool matters = report.holderMatters();
  const bool isSmall =
      report.bytesInUse() < std::max(kSmallHeap, report.total.anonymous.value_or(0) / 2);
  const size_t shown = page.shown(holders.size(), matters ? 6 : isSmall ? 0 : 3);
  if (shown == 0) return;
  Table table{{{"held"}, {"objects"}, left("type"), left("holder")}};
  Tally rest;
  size_t widestType = 4;
  bool anyGuess = false;
  for (const HolderReport& holder : holders) {
    if (table.rows.size() == shown || holder.isSumOfOthers()) {
      rest += holder;
      continue;
    }
    const std::string type = describeType(holder);
    table.rows.push_back({formatBytes(holder.bytes),
                          holder.objects ? formatCount(*holder.objects) : "", type,
                          printable(nameOfHolder(holder, holders))});
    widestType = std::max(widestType, displayWidth(type));
    anyGuess = anyGuess || holder.guessed;
  }
  for (std::vector<std::string>& row : table.rows) {
    if (!matters) row.back() = shortened(row.back(), kRoomForPathAndType - widestType);
  }
  if (rest.blocks != 0)
    table.sums.push_back({formatBytes(rest.bytes), "", "", std::string(kOtherHolders)});
  page.table(table, kHoldersCaption);
  if (anyGuess) page.explainGuesses();
}

// The leading stack of each of the largest holders, unless it explains little of that holder.
void writeLeadingOrigins(const OverviewReport& report, Page& page) {
  constexpr size_t kUsualHolders = 2;
  constexpr double kLeastShare = 0.1;
  std::vector<Origin> leading;
  for (const Origin& origin : *report.origins) {
    if (origin.share >= kLeastShare && (leading.empty() || leading.back().group != origin.group))
      leading.push_back(origin);
  }
  leading.resize(page.shown(leading.size(), kUsualHolders));
  writeOrigins(leading, "", page);
}

std::string describeCgroup(const CgroupReport& group) {
  return fmt::format("Its cgroup {} uses {}{}", group.group, formatBytes(group.used),
                     group.limit ? " of its limit of " + formatBytes(*group.limit)
                                 : ", and has no limit of its own");
}

std::vector<Slice> slicesOfCgroup(const CgroupReport& group, bool isService) {
  return {{isService ? "these processes" : "this process", group.process,
           isService ? "their own pages" : "its own pages"},
          {"other members", group.otherMembers},
          {"tmpfs and shared memory", group.tmpfs},
          {"page cache", group.pageCache, "can be dropped"},
          {"kernel", group.kernel},
          {"unknown", group.unknown}};
}

std::string describeOomKills(const CgroupReport& group) {
  if (group.oomKills.value_or(0) == 0) return "";
  return fmt::format("The OOM killer has killed {} in this cgroup.",
                     countProcesses(*group.oomKills));
}

void writeCgroup(const CgroupReport& group, bool isService, Page& page) {
  page.paragraph(describeCgroup(group) + ":");
  writeSlices(slicesOfCgroup(group, isService), group.limit.value_or(group.used),
              "What the cgroup is charged for", page);
  if (const std::string kills = describeOomKills(group); !kills.empty())
    page.paragraph(kills, Tone::Bad);
}

void writeThrottling(const OverviewReport& report, Page& page) {
  const auto high = std::ranges::find(report.limits, "cgroup-high", &LimitReport::limit);
  if (high == report.limits.end() || !high->max) return;
  page.paragraph(fmt::format("Its cgroup is throttled above {} (memory.high), and uses {}.",
                             formatBytes(*high->max), formatBytes(high->used)));
}

}  // namespace

std::string withRemedies(std::string text, const Finding& finding) {
  for (const std::string& remedy : finding.remedies) text += (text.empty() ? "" : " ") + remedy;
  if (finding.saves)
    text += fmt::format(" That should save up to {}.", formatBytes(*finding.saves));
  return text;
}

std::string describeHeld(const OverviewReport& report) {
  const bool isHealthy = report.findings.empty() && !report.death && report.damage.empty() &&
                         report.lost && report.complete && !report.holderMatters();
  if (!report.held) {
    if (!isHealthy || !report.holders) return "";
    return fmt::format("Nothing stands out. {} of heap is in use.",
                       formatBytes(report.bytesInUse()));
  }
  return (isHealthy ? "Nothing stands out. " : "") + report.held->text;
}

std::string describeShared(const HolderReport& holder) {
  const uint64_t shared = holder.shared.value_or(0);
  if (shared <= holder.bytes / 10) return "";
  return fmt::format("{}% shared",
                     100 * std::min(shared, holder.bytes) / std::max<uint64_t>(holder.bytes, 1));
}

std::string nameOfHolder(const HolderReport& holder, std::span<const HolderReport> all) {
  if (!holder.program) return holder.path;
  const bool hasOtherPrograms = std::ranges::any_of(all, [&](const HolderReport& other) {
    return other.program && other.program != holder.program;
  });
  return hasOtherPrograms ? fmt::format("{}: {}", *holder.program, holder.path) : holder.path;
}

void writeOpening(const OverviewReport& report, Page& page) {
  const Footprint& total = report.total;
  const bool isService = report.processes.has_value();
  page.title(report, isService ? formatBytes(total.resident.value_or(0)) +
                                     " resident, counting each page once"
                               : describeResident(total));
  if (!total.resident) return;
  const uint64_t swapped = total.swapped.value_or(0);
  const std::string kernel =
      describeKernel(report.kernel, std::max(4 * kMiB, *total.resident / 20));
  page.paragraph(
      (isService ? describeSharingInService(total) : describeSharing(total, report.forkedFrom)) +
      (swapped == 0 ? "" : fmt::format(" Another {} is swapped out.", formatBytes(swapped))) +
      (kernel.empty() ? "" : " " + kernel));
  if (const std::string locked = describeLocked(total); !locked.empty()) page.paragraph(locked);
  if (isService) writeProcesses(*report.processes, report.outlier, page);
  if (report.cgroup) writeCgroup(*report.cgroup, isService, page);
  writeThrottling(report, page);
}

void writeCauses(const OverviewReport& report, Page& page) {
  writeCrash(report.death, report.damage, page);
  if (report.death && report.total.resident)
    page.paragraph(fmt::format("It had {}.", describeResident(report.total)));
  page.sayIfIncomplete(report);
  // Whichever explains the most bytes leads: a finding, or the largest holder. A holder has a next
  // step only if it is large enough to matter.
  std::span<const Finding> findings =
      std::span(report.findings).first(page.shown(report.findings.size(), SIZE_MAX));
  const bool holderMatters = report.holderMatters();
  if (!findings.empty() && (!holderMatters || report.explainsHeld(findings.front()))) {
    writeFinding(findings.front(), page);
    findings = findings.subspan(1);
  }
  if (const std::string held = describeHeld(report); !held.empty())
    page.paragraph(held, holderMatters ? Tone::Strong : Tone::Plain);
  if (report.holders) writeHolders(report, page);
  if (holderMatters) {
    if (report.origins) writeLeadingOrigins(report, page);
    Finding advice{.next = report.held->next, .remedies = report.held->remedies};
    advice.remedies.emplace_back(report.target.source == TargetKind::Process || report.processes
                                     ? "To see whether it is still growing:"
                                     : "To see all that is in it:");
    writeFinding(advice, page);
  }

  if (report.processes && !report.owners.empty()) page.paragraph("Their resident memory:");
  if (report.cgroup && !report.processes) page.paragraph("The process's resident memory:");
  writeWhereItIs(report, page);
  if (report.managed) page.paragraph(describeCollected(report), Tone::Plain, 2);
  for (const Finding& finding : findings) writeFinding(finding, page);
  for (const Finding& suggestion : report.suggestions) {
    if (!holderMatters || suggestion.next != report.held->next) writeFinding(suggestion, page);
  }
  page.end(report);
}

void write(const OverviewReport& report, Page& page) {
  const uint64_t resident = report.total.resident.value_or(0);
  if (const std::optional<uint64_t> earlier = page.presentation().openedAt; !earlier) {
    // What a process had resident as it died matters less than how it died.
    report.death ? page.title(report, "it died of " + report.death->signal, Tone::Bad)
                 : writeOpening(report, page);
  } else if (std::max(*earlier, resident) - std::min(*earlier, resident) > resident / 50) {
    page.paragraph(fmt::format("By the time of the pause, {} was resident.", formatBytes(resident)),
                   Tone::Strong);
  }
  writeCauses(report, page);
}

}  // namespace memwalk::text
