#include "report/text/page.hpp"

#include <fmt/core.h>

#include <array>

#include "base/saturating.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/process_text.hpp"
#include "report/text/terminal_layout.hpp"

namespace memwalk::text {

std::string nameOf(const TargetInfo& target) {
  if (target.source == TargetKind::Service) {
    constexpr size_t kLongestService = 60;
    return fmt::format("{} ({})",
                       shortened(printable(target.service.value_or("")), kLongestService),
                       countProcesses(target.pids ? target.pids->size() : 0));
  }
  const std::string_view kind = target.source == TargetKind::Process     ? "pid"
                                : target.source == TargetKind::Command   ? "as it exited, pid"
                                : target.source == TargetKind::Snapshot  ? "snapshot of pid"
                                : target.source == TargetKind::Recording ? "recording of pid"
                                                                         : "core of pid";
  if (!target.pid) return "an unknown process (core)";
  return fmt::format("{} ({} {})", target.program, kind, *target.pid);
}

Page::Page(const Presentation& presentation, std::ostream& out)
    : presentation_(presentation),
      terminal_(makeTerminalLayout(presentation, out)),
      layout_(*terminal_) {}

void Page::advice(std::string_view text, std::string_view command) {
  paragraph(text, Tone::Plain, 2);
  layout_.command(command);
}

void Page::begin(const ReportHeader& header, std::string_view conclusion, Tone tone) {
  title(header, conclusion, header.complete ? tone : Tone::Strong);
  sayIfIncomplete(header);
}

void Page::title(const ReportHeader& header, std::string_view conclusion, Tone tone) {
  layout_.title(nameOf(header.target), conclusion, tone);
}

void Page::begin(std::string_view subject, const Caveats& caveats, std::string_view conclusion) {
  layout_.title(subject, conclusion, Tone::Strong);
  sayIfIncomplete(caveats);
}

void Page::sayIfIncomplete(const Caveats& caveats) {
  if (caveats.complete) return;
  paragraph("This report is incomplete:", Tone::Warning);
  for (const Warning& warning : caveats.warnings)
    layout_.detail("- " + warning.text, Tone::Warning, 0);
}

void Page::notes(const Caveats& caveats) {
  if (!caveats.complete) return;
  for (const Warning& warning : caveats.warnings)
    layout_.footnote("Note: " + warning.text, Tone::Warning);
}

void Page::end(const ReportHeader& header) {
  notes(header);
  const bool isService = header.target.source == TargetKind::Service;
  if (header.pauseNanoseconds == 0U) {
    layout_.footnote(isService ? "No process was paused." : "The process was not paused.",
                     Tone::Quiet);
  } else if (header.pauseNanoseconds) {
    layout_.footnote(
        fmt::format("{} {}.",
                    isService ? "The processes were paused one at a time, each for at most"
                              : "The process was paused for",
                    formatDuration(std::chrono::nanoseconds(*header.pauseNanoseconds))),
        Tone::Quiet);
  }
}

void Page::table(const Table& table, std::string_view caption) {
  if (!table.rows.empty() || !table.sums.empty()) layout_.table(table, caption);
}

void Page::explainGuesses() { paragraph(kAboutGuesses, Tone::Quiet); }

std::string bar(uint64_t part, uint64_t whole, size_t width) {
  constexpr std::array<std::string_view, 8> kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  if (whole == 0) return "";
  const double share = static_cast<double>(std::min(part, whole)) / static_cast<double>(whole);
  const auto eighths = static_cast<size_t>(share * 8 * static_cast<double>(width));
  std::string result;
  for (size_t full = 0; full < eighths / 8; ++full) result += "█";
  return result.append(kEighths[eighths % 8]);
}

std::string describeManaged(uint64_t managed, uint64_t used) {
  return fmt::format("Of what is in use, {} is managed by a collector, and {} is unmanaged.",
                     formatBytes(managed), formatBytes(minus(used, managed)));
}

std::string describeFreePages(const HeapPages& pages) {
  if (pages.residentFree < kMiB) return "";
  std::string text =
      fmt::format("{} of the free memory is resident.", formatBytes(pages.residentFree));
  if (pages.reclaimable && pages.trimCall) {
    text +=
        fmt::format(" {} would give back {}.", *pages.trimCall,
                    pages.reclaimable == 0U                   ? "none of it"
                    : pages.reclaimable >= pages.residentFree ? "all of it"
                                                              : formatBytes(*pages.reclaimable));
  }
  if (pages.lockedFree != 0) {
    text += fmt::format(" {} is locked in RAM, so it cannot be given back.",
                        formatBytes(pages.lockedFree));
  }
  if (pages.pinned >= pages.residentFree / 100) {
    text += fmt::format(" {} is pinned by {} ({}).", formatBytes(pages.pinned),
                        counted(pages.pinnedBy.blocks, "small live block"),
                        formatBytes(pages.pinnedBy.bytes));
  }
  return text;
}

std::string describeLocked(const Footprint& total) {
  const uint64_t locked = total.locked.value_or(0);
  if (locked < kMiB) return "";
  return fmt::format(
      "{} is locked in RAM by mlock or mlockall, and stays resident whether or not it is used.",
      formatBytes(locked));
}

std::string describe(Tally tally) {
  return fmt::format("{} in {}", formatBytes(tally.bytes), counted(tally.blocks, "block"));
}

}  // namespace memwalk::text
