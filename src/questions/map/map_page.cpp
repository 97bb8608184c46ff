#include "questions/map/map_page.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "questions/map/kernel_rows.hpp"
#include "questions/map/processes_text.hpp"
#include "questions/map/slices.hpp"
#include "report/text/page.hpp"

namespace memwalk::html {

std::string headlineOf(const Footprint& total) {
  const uint64_t locked = total.locked.value_or(0);
  return describeResident(total) +
         (locked == 0 ? "" : fmt::format(", {} locked in RAM", formatBytes(locked)));
}

Part whereSection(const Footprint& total, const std::vector<OwnerReport>& owners, RowLimit& limit) {
  std::vector<Slice> slices = slicesOf(owners, 0);
  std::erase_if(slices, [](const Slice& slice) { return slice.bytes == 0; });
  std::ranges::stable_sort(slices, std::greater(), &Slice::bytes);

  std::vector<Segment> segments;
  Table rows{{{"owner"}, {"bytes", CellKind::Size}, {"", CellKind::Bar}}};
  for (const Slice& slice : limit.first(slices)) {
    const Colour colour = slice.kind == Slice::Kind::Used   ? Colour::Used
                          : slice.kind == Slice::Kind::Free ? Colour::Free
                                                            : Colour::Other;
    segments.push_back({slice.label, slice.bytes, colour});
    rows.rows.push_back(
        {{slice.label}, number(slice.bytes), bar(static_cast<double>(slice.bytes), colour)});
  }
  return section(
      total.resident ? "Where the resident bytes are" : "Where the bytes of the core are", "",
      {{.segments = std::move(segments)}, table(std::move(rows))});
}

Part ownersSection(std::span<const OwnerReport> owners) {
  Table rows{{{"owner"}}};
  for (const char* title :
       {"reserved", "committed", "resident", "private", "shared", "dirty", "swapped"})
    rows.columns.push_back({title, CellKind::Size});
  for (const OwnerReport& owner : owners) {
    rows.rows.push_back({{owner.owner},
                         number(owner.reserved),
                         number(owner.committed),
                         number(owner.resident),
                         number(owner.privateBytes),
                         number(owner.sharedBytes),
                         number(owner.dirty),
                         number(owner.swapped)});
  }
  return tableSection("Every owner", "", std::move(rows));
}

Part kernelSection(const std::optional<std::vector<KernelReport>>& kernel) {
  Table rows{{{"what"}, {"bytes", CellKind::Size}}};
  for (const KernelReport& row : kernel.value_or(std::vector<KernelReport>()))
    rows.rows.push_back({{std::string(labelOf(row.what))}, number(row.bytes)});
  return tableSection("Outside its RSS",
                      "The kernel holds this for the process, and charges its cgroup.",
                      std::move(rows));
}

Page pageOf(const MapReport& report, RowLimit& limit) {
  return {.subject = text::nameOf(report.target),
          .headline = headlineOf(report.total),
          .parts = {
              report.processes ? processesSection(*report.processes, std::nullopt, limit) : Part(),
              whereSection(report.total, report.owners, limit), kernelSection(report.kernel),
              ownersSection(limit.first(report.owners))}};
}

}  // namespace memwalk::html
