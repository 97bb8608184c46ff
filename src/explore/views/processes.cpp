#include <fmt/core.h>

#include "base/units.hpp"
#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"

namespace memwalk::explore {
namespace {

// Unset if the process is new, or could not be read.
std::optional<int64_t> privateGrowth(const ProcessReport& now, const OverviewReport& earlier) {
  const auto then = std::ranges::find(earlier.processes.value(), now.pid, &ProcessReport::pid);
  if (then == earlier.processes->end() || !then->privateBytes || !now.privateBytes)
    return std::nullopt;
  return static_cast<int64_t>(*now.privateBytes - *then->privateBytes);
}

}  // namespace

View viewProcesses(const OverviewReport& service, const OverviewReport* earlier) {
  View view{.place = "Processes",
            .columns = {barColumn("private"), {"shared"}, {"PSS"}, {"pid"}, textColumn("process")}};
  if (earlier != nullptr) view.columns.insert(view.columns.begin() + 1, {"grew"});
  addText(fmt::format("{} resident, counting each page once. Entering a process pauses it.",
                      formatBytes(service.total.resident.value_or(0))),
          view);
  addLeadingFindings(service, view);
  for (const ProcessReport& process : service.processes.value()) {
    Row& row = view.rows.emplace_back(
        Row{.cells = {bytesCell(process.privateBytes),
                      bytesCell(process.sharedBytes),
                      bytesCell(process.proportional),
                      {std::to_string(process.pid), process.pid},
                      {process.program + (process.pid == service.outlier ? ": stands out" : "")}},
            .process = process.pid});
    if (earlier != nullptr) {
      row.cells.insert(row.cells.begin() + 1,
                       changeCell(privateGrowth(process, *earlier), formatBytes));
    }
  }
  return view;
}

}  // namespace memwalk::explore
