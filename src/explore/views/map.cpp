#include <fmt/core.h>

#include <map>

#include "explore/views/cells.hpp"
#include "explore/views/views.hpp"
#include "questions/map/kernel_rows.hpp"
#include "questions/map/map_question.hpp"
#include "questions/map/slices.hpp"

namespace memwalk::explore {
namespace {

// A plain core does not say what was resident.
std::vector<Column> columnsOfFootprint(const Footprint& total) {
  if (!total.resident) return {barColumn("in the core"), {"reserved"}};
  return {barColumn("resident"), {"reserved"}, {"dirty"}, {"swapped"}};
}

std::vector<Cell> cellsOfFootprint(const Footprint& part, const Footprint& total) {
  if (!total.resident) return {bytesCell(part.dumped), bytesCell(part.reserved)};
  return {bytesCell(part.resident), bytesCell(part.reserved), bytesCell(part.dirty),
          bytesCell(part.swapped)};
}

View viewRegions(const SharedLook& look, const OwnerReport& owner,
                 const std::vector<RegionReport>& regions, const std::stop_token& /*stop*/) {
  View view{.place = owner.owner, .columns = columnsOfFootprint(owner)};
  view.columns.insert(view.columns.end(),
                      {{"region", Column::Kind::Address}, textColumn("mode and name")});
  for (const RegionReport& region : regions) {
    Row& row = view.rows.emplace_back(Row{cellsOfFootprint(region, owner)});
    row.cells.insert(row.cells.end(), {addressCell(region.address),
                                       {fmt::format("{} {}", region.permissions, region.name)}});
    if (!owner.heap) continue;
    row.open = [look, range = Range::sized(region.address, region.reserved)](
                   const std::stop_token& stop) {
      return viewBlocksByHolder(look, hex(range.start),
                                blocksStartingIn(look->analysis().heap().index, range, stop), stop);
    };
  }
  return view;
}

}  // namespace

View viewMap(const SharedLook& look, const std::stop_token& /*stop*/) {
  const MapReport report = answerMap(look->analysis());
  View view{.place = "Map", .columns = columnsOfFootprint(report.total)};
  view.columns.push_back(textColumn("owner"));
  addText(describeResident(report.total) + ".", view, Tone::Strong);
  addText(describeSharing(report.total, report.forkedFrom), view);
  addText(describeKernel(report.kernel, 0), view);
  addCaveats(report, view);
  std::map<std::string_view, std::vector<RegionReport>> regions;
  for (const RegionReport& region : report.regions) regions[region.owner].push_back(region);
  for (const OwnerReport& owner : report.owners) {
    view.rows.push_back({cellsOfFootprint(owner, report.total),
                         std::bind_front(viewRegions, look, owner, regions[owner.owner])});
    view.rows.back().cells.push_back({owner.owner});
  }
  return view;
}

}  // namespace memwalk::explore
