#include "questions/map/map_text.hpp"

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "base/units.hpp"
#include "questions/map/kernel_rows.hpp"
#include "questions/map/processes_text.hpp"
#include "questions/map/slices.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {
namespace {

constexpr size_t kUsualOwners = 16;

struct FigureColumn {
  const char* title;
  Footprint::Figure Footprint::*figure;
};

// The PSS column is shown only if the process shares much of its memory.
bool isSharingWorthShowing(const Footprint& total) {
  return total.resident.value_or(0) > total.proportional.value_or(0) / 10 * 11 + 8 * kMiB;
}

std::vector<FigureColumn> figureColumns(const MapReport& report) {
  const Footprint& total = report.total;
  if (!total.resident) return {{"in the core", &Footprint::dumped}};
  if (total.privateBytes && (report.forkedFrom || total.copyOnWrite >= kMiB)) {
    return {{"committed", &Footprint::committed},
            {"resident", &Footprint::resident},
            {"private", &Footprint::privateBytes},
            {"shared", &Footprint::sharedBytes},
            total.swapped > 0U ? FigureColumn{"swapped", &Footprint::swapped}
                               : FigureColumn{"PSS", &Footprint::proportional}};
  }
  std::vector<FigureColumn> columns = {{"committed", &Footprint::committed},
                                       {"resident", &Footprint::resident},
                                       {"dirty", &Footprint::dirty},
                                       {"swapped", &Footprint::swapped}};
  if (isSharingWorthShowing(total)) columns.push_back({"PSS", &Footprint::proportional});
  return columns;
}

std::string bytesOrDash(uint64_t bytes) { return bytes == 0 ? "-" : formatBytes(bytes); }

void addFigures(const Footprint& footprint, const std::vector<FigureColumn>& columns,
                std::vector<std::string>& row) {
  row.push_back(formatBytes(footprint.reserved));
  for (const FigureColumn& column : columns)
    row.push_back(bytesOrDash((footprint.*column.figure).value_or(0)));
}

// Owners are ranked by their largest share of any column, so an untouched gigabyte is shown too.
std::vector<const OwnerReport*> notableOwners(const MapReport& report,
                                              const std::vector<FigureColumn>& columns,
                                              size_t count) {
  const auto share = [](Footprint::Figure part, Footprint::Figure whole) {
    return static_cast<double>(part.value_or(0)) / static_cast<double>(whole.value_or(0) + 1);
  };
  std::vector<std::pair<double, const OwnerReport*>> ranked;
  for (const OwnerReport& owner : report.owners) {
    double most = owner.kind == "unknown" ? 1 : share(owner.reserved, report.total.reserved);
    for (const FigureColumn& column : columns)
      most = std::max(most, share(owner.*column.figure, report.total.*column.figure));
    ranked.emplace_back(-most, &owner);
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<const OwnerReport*> chosen;
  for (const auto& entry : std::span(ranked).first(count)) chosen.push_back(entry.second);
  std::sort(chosen.begin(), chosen.end());  // back into their own order
  return chosen;
}

void writeHeaps(const MapReport& report, Page& page) {
  for (const auto& [allocator, pages] : pagesByAllocator(report.owners)) {
    page.table({{left(allocator + " heap"), {"resident"}, {"swapped"}, {"returned"}},
                {{"in use", bytesOrDash(pages.residentUsed)},
                 {"free", bytesOrDash(pages.residentFree), bytesOrDash(pages.swappedFree),
                  bytesOrDash(pages.returnedFree)},
                 {"bookkeeping", bytesOrDash(pages.residentBookkeeping)}}},
               fmt::format("The {} heap", allocator));
    if (const std::string text = describeFreePages(pages); !text.empty()) page.paragraph(text);
  }
}

void writeJitCode(const std::vector<JitCodeReport>& methods, Page& page) {
  constexpr size_t kUsualMethods = 8;
  const size_t shown = page.shown(methods.size(), kUsualMethods);
  Table table{{left("JIT code", 48), {"size"}, left("address")}};
  for (const JitCodeReport& method : std::span(methods).first(shown)) {
    table.rows.push_back({method.name, formatBytes(method.bytes),
                          hex(method.address) + (method.ambiguous ? " ?" : "")});
  }
  if (shown < methods.size()) table.sums.push_back({counted(methods.size() - shown, "other")});
  page.table(table, "JIT code");
  const auto doubtful = std::ranges::count_if(methods, &JitCodeReport::ambiguous);
  if (doubtful == 0) return;
  page.paragraph(
      fmt::format("{} of these overlap (?), and the file does not tell which are there now. "
                  "A log from memwalk jit record tells that of a running process.",
                  formatCount(doubtful)));
}

void writeRegions(const MapReport& report, const std::vector<FigureColumn>& columns, Page& page) {
  Table table{{{report.processes ? "pid" : ""}, left("address"), left("mode"), {"reserved"}}};
  for (const FigureColumn& column : columns) table.columns.push_back({column.title});
  table.columns.push_back(left("owner"));
  for (const RegionReport& region :
       std::span(report.regions).first(page.shown(report.regions.size(), SIZE_MAX))) {
    std::vector<std::string>& row = table.rows.emplace_back(std::vector{
        region.pid ? std::to_string(*region.pid) : "", hex(region.address), region.permissions});
    addFigures(region, columns, row);
    const bool nameAdds = !region.name.empty() && region.name != region.owner;
    row.push_back(nameAdds ? fmt::format("{}: {}", region.owner, region.name) : region.owner);
  }
  page.table(table, "Regions");
}

}  // namespace

void writeOwners(const MapReport& report, Page& page) {
  const std::vector<FigureColumn> columns = figureColumns(report);
  Table table{{left("owner", 68 - 10 * columns.size()), {"reserved"}}};
  for (const FigureColumn& column : columns) table.columns.push_back({column.title});
  const auto rowOf = [&](const std::string& name, const Footprint& footprint) {
    std::vector<std::string> row = {name};
    addFigures(footprint, columns, row);
    return row;
  };
  const auto shown = notableOwners(report, columns, page.shown(report.owners.size(), kUsualOwners));
  Footprint rest;
  for (const OwnerReport& owner : report.owners) {
    if (std::binary_search(shown.begin(), shown.end(), &owner)) {
      table.rows.push_back(rowOf(owner.owner, owner));
    } else {
      rest += owner;
    }
  }
  if (rest.reserved != 0)
    table.sums.push_back(rowOf(counted(report.owners.size() - shown.size(), "other"), rest));
  table.sums.push_back(rowOf("total", report.total));
  page.table(table, kOwnersCaption);
}

void write(const MapReport& report, Page& page) {
  const Footprint& total = report.total;
  page.begin(report, (total.resident
                          ? fmt::format("{} resident, {} committed, ", formatBytes(*total.resident),
                                        formatBytes(total.committed.value_or(0)))
                          : "") +
                         formatBytes(total.reserved) + " reserved");
  if (report.processes) writeProcesses(*report.processes, std::nullopt, page);
  writeOwners(report, page);
  for (const std::string& text : {report.processes ? describeSharingInService(total)
                                                   : describeSharing(total, report.forkedFrom),
                                  describeKernel(report.kernel, 0), describeLazyFree(total)}) {
    if (!text.empty()) page.paragraph(text);
  }
  if (total.huge.value_or(0) != 0) {
    page.paragraph(
        fmt::format("{} is in huge pages, which are resident whole however little of them is used.",
                    formatBytes(*total.huge)));
  }
  if (const std::string locked = describeLocked(total); !locked.empty()) page.paragraph(locked);
  writeHeaps(report, page);
  if (report.jitCode) writeJitCode(*report.jitCode, page);
  if (page.presentation().listRegions) writeRegions(report, figureColumns(report), page);
  page.end(report);
}

}  // namespace memwalk::text
