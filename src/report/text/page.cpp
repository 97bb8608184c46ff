#include "report/text/page.hpp"

#include <fmt/core.h>

#include <array>
#include <ostream>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/text/process_text.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kWidth = 80;
constexpr size_t kLongestParagraph = 2000;

std::string_view styleOf(Tone tone) {
  switch (tone) {
    case Tone::Plain: return "";
    case Tone::Strong: return "1";
    case Tone::Quiet: return "2";
    case Tone::Good: return "1;32";
    case Tone::Bad: return "1;31";
    case Tone::Warning: return "33";
  }
  return "";
}

std::string lastPart(std::string_view text, size_t widest) {
  if (displayWidth(text) <= widest) return std::string(text);
  size_t start = text.size();
  for (size_t kept = 1; kept < widest;) kept += displayWidth(text.substr(--start, 1));
  return "…" + std::string(text.substr(start));
}

}  // namespace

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

void Page::separate() {
  if (std::exchange(started_, true)) out_ << '\n';
}

void Page::line(std::string_view printableText, Tone tone) {
  if (presentation_.colour && tone != Tone::Plain) {
    out_ << "\x1b[" << styleOf(tone) << 'm' << printableText << "\x1b[0m\n";
  } else {
    out_ << printableText << '\n';
  }
}

void Page::wrap(std::string_view text, Tone tone, size_t indent, size_t hanging) {
  const std::string safe = shortened(printable(text), kLongestParagraph);
  std::string current(indent, ' ');
  bool fresh = true;
  for (std::string_view rest = safe; !rest.empty(); fresh = false) {
    const std::string word = shortened(takeUntil(rest, ' '));
    if (!fresh && displayWidth(current) + 1 + displayWidth(word) > kWidth) {
      line(current, tone);
      current.assign(hanging, ' ');
    } else if (!fresh) {
      current += ' ';
    }
    current += word;
  }
  line(current, tone);
}

void Page::paragraph(std::string_view text, Tone tone, size_t indent) {
  separate();
  wrap(text, tone, indent, indent);
}

void Page::detail(std::string_view text) { wrap(text, Tone::Plain, 2, 4); }

void Page::advice(std::string_view text, std::string_view command) {
  paragraph(text, Tone::Plain, 2);
  line("      " + printable(command), Tone::Strong);
}

void Page::lines(const std::vector<std::string>& items, Tone tone) {
  for (const std::string& item : items)
    line("  " + shortened(printable(item), kLongestParagraph), tone);
}

void Page::begin(const ReportHeader& header, std::string_view conclusion, Tone tone) {
  title(header, conclusion, header.complete ? tone : Tone::Strong);
  sayIfIncomplete(header);
}

void Page::title(const ReportHeader& header, std::string_view conclusion, Tone tone) {
  paragraph(fmt::format("{}: {}", nameOf(header.target), conclusion), tone);
}

void Page::begin(std::string_view subject, const Caveats& caveats, std::string_view conclusion) {
  paragraph(fmt::format("{}: {}", subject, conclusion), Tone::Strong);
  sayIfIncomplete(caveats);
}

void Page::sayIfIncomplete(const Caveats& caveats) {
  if (caveats.complete) return;
  paragraph("This report is incomplete:", Tone::Warning);
  for (const Warning& warning : caveats.warnings) wrap("- " + warning.text, Tone::Warning, 0, 2);
}

void Page::notes(const Caveats& caveats) {
  if (!caveats.complete) return;
  for (const Warning& warning : caveats.warnings) paragraph("Note: " + warning.text, Tone::Warning);
}

void Page::end(const ReportHeader& header) {
  notes(header);
  const bool isService = header.target.source == TargetKind::Service;
  if (header.pauseNanoseconds == 0U) {
    paragraph(isService ? "No process was paused." : "The process was not paused.", Tone::Quiet);
  } else if (header.pauseNanoseconds) {
    paragraph(fmt::format("{} {}.",
                          isService ? "The processes were paused one at a time, each for at most"
                                    : "The process was paused for",
                          formatDuration(std::chrono::nanoseconds(*header.pauseNanoseconds))),
              Tone::Quiet);
  }
}

void Page::table(const Table& table) {
  if (table.rows.empty()) return;
  std::vector<std::vector<std::string>> cells(1);
  for (const Column& column : table.columns) cells.front().push_back(column.title);
  cells.insert(cells.end(), table.rows.begin(), table.rows.end());
  std::vector<size_t> widths(table.columns.size());
  for (std::vector<std::string>& row : cells) {
    row.resize(widths.size());
    for (size_t column = 0; column < widths.size(); ++column) {
      row[column] = lastPart(shortened(printable(row[column])), table.columns[column].widest);
      widths[column] = std::max(widths[column], displayWidth(row[column]));
    }
  }

  separate();
  for (const std::vector<std::string>& row : cells) {
    std::string text;
    for (size_t column = 0; column < widths.size(); ++column) {
      const std::string padding(widths[column] - displayWidth(row[column]), ' ');
      const bool isLeft = table.columns[column].align == Column::Align::Left;
      if (widths[column] != 0)
        text += "  " + (isLeft ? row[column] + padding : padding + row[column]);
    }
    text.resize(text.find_last_not_of(' ') + 1);
    if (!text.empty()) line(text, &row == &cells.front() ? Tone::Quiet : Tone::Plain);
  }
}

void Page::explainGuesses() { paragraph(kAboutGuesses, Tone::Quiet); }

std::ostream& Page::raw() {
  separate();
  return out_;
}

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
                     formatBytes(managed), formatBytes(used - std::min(used, managed)));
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
      "{} is locked in RAM by {}, and stays resident whether or not it is used.",
      formatBytes(locked),
      locked >= total.resident.value_or(0) / 10 * 9 ? "mlockall" : "mlock or mlockall");
}

std::string describe(Tally tally) {
  return fmt::format("{} in {}", formatBytes(tally.bytes), counted(tally.blocks, "block"));
}

}  // namespace memwalk::text
