#include "questions/map/map_page.hpp"

#include "questions/map/kernel_rows.hpp"
#include "questions/map/map_text.hpp"
#include "questions/map/processes_text.hpp"
#include "report/html/draft.hpp"

namespace memwalk::html {

// It is never cut, as the pieces of its bar must add up.
Part whereSection(const Footprint& total, std::vector<Slice> slices, std::string_view explanation) {
  std::erase_if(slices, [](const Slice& slice) { return slice.bytes == 0; });
  if (slices.empty()) return {};
  std::ranges::stable_sort(slices, std::greater(), &Slice::bytes);
  uint64_t whole = 0;
  for (const Slice& slice : slices) whole += slice.bytes;

  std::vector<Segment> segments;
  Table rows{{{"owner"}, {"", CellKind::Remark}, {"bytes", CellKind::Size}, shareOf(whole)}};
  for (const Slice& slice : slices) {
    const Colour colour = slice.kind == Slice::Kind::Used   ? Colour::Used
                          : slice.kind == Slice::Kind::Free ? Colour::Free
                                                            : Colour::Other;
    segments.push_back({label(slice.label), slice.bytes, colour});
    rows.rows.push_back({{label(slice.label)},
                         {slice.remark},
                         number(slice.bytes),
                         bar(static_cast<double>(slice.bytes), colour)});
  }
  return section(
      total.resident ? "Where the resident bytes are" : "Where the bytes of the core are",
      explanation, {{.segments = std::move(segments)}, table(std::move(rows))});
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
  Draft draft(limit, [&](text::Page& page) { text::write(report, page); });
  if (report.processes)
    draft.replace(kProcessesCaption, processesSection(*report.processes, std::nullopt, limit));
  draft.addBefore(text::kOwnersCaption, whereSection(report.total, slicesOf(report.owners, 0), ""));
  draft.add(kernelSection(report.kernel));
  // The text does not say when it cuts this list.
  if (limit.presentation().listRegions) limit.shown(report.regions.size());
  return std::move(draft).finish();
}

}  // namespace memwalk::html
