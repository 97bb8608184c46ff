#include "questions/map/processes_text.hpp"

#include <fmt/core.h>

#include "base/merged_rows.hpp"
#include "base/units.hpp"
#include "report/text/page.hpp"
#include "report/text/process_text.hpp"

namespace memwalk {
namespace {

// Processes that are shown as one: those of a program that a process of the same program started,
// or those of it that something else started.
struct ProcessRow {
  std::string program;
  bool isForked = false;
  std::vector<uint64_t> pids;
  // Unset if they could not be read.
  Footprint::Figure privateBytes;
  Footprint::Figure mostShared;  // by any one of them: a sum would count the same pages many times
  Footprint::Figure proportional;

  std::string label() const;
};

void mergeProcessRow(ProcessRow& sum, const ProcessRow& row) {
  sum.pids.insert(sum.pids.end(), row.pids.begin(), row.pids.end());
  accumulate(sum.privateBytes, row.privateBytes);
  accumulate(sum.proportional, row.proportional);
  sum.mostShared = std::max(sum.mostShared, row.mostShared);
}

Footprint::Figure privateOfEach(const ProcessRow& row) {
  if (!row.privateBytes) return std::nullopt;
  return *row.privateBytes / row.pids.size();
}

std::string ProcessRow::label() const {
  return pids.size() == 1 ? fmt::format("{}, pid {}", program, pids.front())
                          : fmt::format("{} x {}{}", program, formatCount(pids.size()),
                                        isForked ? ", forked" : "");
}

// The largest first. `apart` has a row of its own.
std::vector<ProcessRow> foldProcesses(const std::vector<ProcessReport>& processes,
                                      std::optional<uint64_t> apart) {
  std::map<uint64_t, std::string_view> programs;
  for (const ProcessReport& process : processes) programs[process.pid] = process.program;
  MergedRows<std::tuple<std::string, bool, bool, bool>, ProcessRow> folded;
  for (const ProcessReport& process : processes) {
    const auto parent = programs.find(process.parent);
    const bool isForked = parent != programs.end() && parent->second == process.program;
    folded.add({process.program, isForked, process.pid == apart, process.privateBytes.has_value()},
               {process.program,
                isForked,
                {process.pid},
                process.privateBytes,
                process.sharedBytes,
                process.proportional},
               mergeProcessRow);
  }
  std::vector<ProcessRow> rows = std::move(folded).take();
  std::ranges::stable_sort(rows, std::greater(), &ProcessRow::proportional);
  return rows;
}

}  // namespace

void text::writeProcesses(const std::vector<ProcessReport>& processes,
                          std::optional<uint64_t> outlier, Page& page) {
  constexpr size_t kUsualRows = 8;
  Table table{{{"private"}, {"each"}, {"shared"}, {"PSS"}, left("process")}};
  const auto addRow = [&](const ProcessRow& row, std::string label) {
    const auto show = [](Footprint::Figure bytes) { return bytes ? formatBytes(*bytes) : "?"; };
    table.rows.push_back({show(row.privateBytes),
                          row.pids.size() > 1 ? show(privateOfEach(row)) : "", show(row.mostShared),
                          show(row.proportional), std::move(label)});
  };
  const std::vector<ProcessRow> rows = foldProcesses(processes, outlier);
  const size_t shown = page.shown(rows.size(), kUsualRows);
  for (const ProcessRow& row : std::span(rows).first(shown))
    addRow(row, row.label() + (row.pids.front() == outlier ? ": stands out" : ""));
  ProcessRow rest;
  for (const ProcessRow& row : std::span(rows).subspan(shown)) mergeProcessRow(rest, row);
  if (!rest.pids.empty()) addRow(rest, counted(rest.pids.size(), "other"));
  page.table(table, kProcessesCaption);
}

html::Part html::processesSection(const std::vector<ProcessReport>& processes,
                                  std::optional<uint64_t> outlier, RowLimit& limit) {
  constexpr size_t kMostPids = 8;
  Table table{{{"process"}}};
  for (const char* title : {"private", "each", "shared", "proportional"})
    table.columns.push_back({title, CellKind::Size});
  table.columns.push_back({"", CellKind::Bar});
  const std::vector<ProcessRow> rows = foldProcesses(processes, outlier);
  const auto cellsOf = [](const ProcessRow& row, Cell name) {
    return std::vector{std::move(name),
                       number(row.privateBytes),
                       number(privateOfEach(row)),
                       number(row.mostShared),
                       number(row.proportional),
                       bar(static_cast<double>(row.proportional.value_or(0)))};
  };
  for (const ProcessRow& row : limit.first(rows)) {
    Cell name{label(row.label())};
    if (row.pids.size() > 1) name.note = text::listPids(row.pids, kMostPids);
    if (row.pids.front() == outlier) name.note = "stands out from its siblings";
    table.rows.push_back(cellsOf(row, std::move(name)));
  }
  ProcessRow rest;
  for (const ProcessRow& row : std::span(rows).subspan(table.rows.size()))
    mergeProcessRow(rest, row);
  if (!rest.pids.empty()) table.sums.push_back(cellsOf(rest, {counted(rest.pids.size(), "other")}));
  return tableSection(
      std::string(kProcessesCaption),
      "Private pages are mapped by one process alone. Shared is the most that any "
      "one in the row shares. Proportional divides each page among those who map it.",
      std::move(table));
}

}  // namespace memwalk
